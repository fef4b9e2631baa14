"""Taking the media out of a value that a prompt refers to."""

import re
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from kedi.media import Media
from kedid_runtime.writing import Writer

# No JSON holds this character, so it can mark where media were.
_CUT = "\0"


def part(value: object) -> list[object]:
    """Return a count, so many pieces of JSON, and then each medium with its name, path and type."""
    writer = _Parter()
    writer.value(value)
    items = value if isinstance(value, list | tuple) and value else [value]
    pieces = [] if all(isinstance(item, Media) for item in items) else writer.result().split(_CUT)
    return [len(pieces), *pieces, *writer.found]


def piece(media: Media, offset: int, size: int) -> bytes:
    return media.data[offset : offset + size]


class _Parter(Writer):
    def __init__(self) -> None:
        super().__init__(text=False)
        self.found: list[object] = []
        # Pydantic writes a model whole, so the media in one go through it as unique strings.
        self._stand_ins: dict[str, Media] = {}

    def value(self, value: Any) -> None:
        if type(value) is str:
            value = self._stand_ins.get(value, value)
        if not isinstance(value, Media):
            super().value(value)
            return
        steps = (str(step + 1) if isinstance(step, int) else step[:64] for step in self._path)
        path = "".join("_" + re.sub(r"\W+", "_", step) for step in steps)
        self.found += [value, value.name or "", path, value.media_type]
        self.write(_CUT)

    def _pydantic_form(self, value: object) -> object:
        try:
            return to_jsonable_python(value, fallback=self._stand_in)
        except (PydanticSerializationError, ValueError):
            self.refuse(f"a value of type {type(value).__name__}")

    def _stand_in(self, value: object) -> str:
        if not isinstance(value, Media):
            raise PydanticSerializationError(type(value).__name__)
        token = f"{_CUT}media {id(value)}"
        self._stand_ins[token] = value
        return token
