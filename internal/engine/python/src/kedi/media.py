"""Images, documents and recordings, which a prompt attaches by reference."""

import base64
import io
import os
import re
from typing import Any, ClassVar, NoReturn, Self
from urllib.parse import unquote_to_bytes

from pydantic_core import core_schema

from kedi import _formats

__all__ = [
    "Audio",
    "Document",
    "Image",
    "Media",
    "Video",
    "audio",
    "document",
    "image",
    "save",
    "video",
]

_MAX_BYTES = 20 << 20
_URL = re.compile(r"(?i)(data):|([a-z][a-z0-9+.-]+)://")

_Path = str | os.PathLike[str]


class Media:
    """Any kind of media. Make one with from_path, from_url or from_bytes; it cannot be changed."""

    kind: ClassVar[str] = "media"

    data: bytes
    media_type: str
    # The ID under which prompts attach it, if not that of the reference.
    name: str | None
    _label: str

    def __init__(self) -> None:
        raise TypeError("make media with from_path, from_url or from_bytes")

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        media_type: str | None = None,
        *,
        name: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Take data as it is. Text in another encoding becomes UTF-8."""
        return cls._make(bytes(memoryview(data)), media_type or "", "", name, encoding)

    @classmethod
    def from_path(
        cls,
        path: _Path,
        media_type: str | None = None,
        *,
        name: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Read a file of the workspace."""
        path = _path(path)
        data, _ = _load("read", path)
        return cls._make(data, media_type or "", path.rpartition("/")[2], name, encoding)

    @classmethod
    def from_url(
        cls,
        url: str,
        media_type: str | None = None,
        *,
        name: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Decode a data: URI, or download an http or https URL."""
        match _scheme(url):
            case "data":
                (data, stated), file = _decode(url), ""
            case "http" | "https":
                data, stated = _load("download", url)
                file = re.split("[?#]", url)[0].rpartition("/")[2]
            case _:
                raise ValueError("the URL of media starts with http://, https:// or data:")
        return cls._make(data, media_type or stated, file, name, encoding)

    @classmethod
    def _make(
        cls, data: bytes, stated: str, file: str, name: str | None, encoding: str | None
    ) -> Self:
        if name is not None and not re.fullmatch(r"[\w.-]{1,64}", name):
            raise ValueError("the name of media is 1 to 64 letters, digits, '_', '.' and '-'")
        subject = file or "the data"
        kind, media_type, data = _formats.identify(data, stated, file, encoding)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"{subject} has {len(data)} bytes, and the limit is {_MAX_BYTES}")
        if not kind or cls.kind not in (kind, Media.kind):
            raise ValueError(f"{subject} is not {_formats.EXPECTED[cls.kind]}")
        made: Any = object.__new__(_KINDS[kind] if cls is Media else cls)
        size = f"{len(data) / 1024:.0f} KB" if len(data) >> 10 else f"{len(data)} B"
        label = f"<{f'{kind} {file}'.strip()} · {media_type} · {size}>"
        vars(made).update(data=data, media_type=media_type, name=name, _label=label)
        return made  # type: ignore[no-any-return]

    def save(self, path: _Path) -> str:
        """Write the bytes to a file of the workspace, and return its path."""
        return str(_ask("save", _path(path), self)[0])

    def __repr__(self) -> str:
        return self._label

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Media):
            return NotImplemented
        return (self.media_type, self.data) == (other.media_type, other.data)

    def __hash__(self) -> int:
        return hash((self.media_type, self.data))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("media cannot be changed")

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> NoReturn:
        from kedid_runtime.failures import RefusalError  # It imports this package.

        raise RefusalError(
            "unsupported",
            f"a model cannot give a value of type {cls.__name__}: generated media is not supported",
        )


class Image(Media):
    """A PNG, JPEG, GIF or WebP image."""

    kind = "image"


class Audio(Media):
    """A sound recording. It can be loaded and saved, but not attached."""

    kind = "audio"


class Video(Media):
    """A video. It can be loaded and saved, but not attached."""

    kind = "video"


class Document(Media):
    """A PDF, or any text."""

    kind = "document"


_KINDS = {cls.kind: cls for cls in (Image, Audio, Video, Document)}


def image(source: _Path) -> Image:
    """Load an image from a path, a URL or a data: URI."""
    return (Image.from_url if _scheme(source) else Image.from_path)(_path(source))


def audio(source: _Path) -> Audio:
    """Load a recording from a path, a URL or a data: URI."""
    return (Audio.from_url if _scheme(source) else Audio.from_path)(_path(source))


def video(source: _Path, **settings: object) -> Video:
    """Load a video from a path, a URL or a data: URI."""
    if settings:
        raise NotImplementedError(f"video settings are not supported: {', '.join(settings)}")
    return (Video.from_url if _scheme(source) else Video.from_path)(_path(source))


def document(source: _Path) -> Document:
    """Load a PDF or a text from a path, a URL or a data: URI."""
    return (Document.from_url if _scheme(source) else Document.from_path)(_path(source))


def save(media: Media, path: _Path) -> str:
    """Write media to a file of the workspace, and return its path."""
    if not isinstance(media, Media):
        raise TypeError(f"save takes media, not {type(media).__name__}")
    return media.save(path)


def _path(path: _Path) -> str:
    """Return exactly a str, which is all that Go takes for one."""
    return str.encode(os.fspath(path)).decode()


def _scheme(source: object) -> str:
    found = _URL.match(source) if isinstance(source, str) else None
    return (found[1] or found[2]).lower() if found else ""


def _decode(uri: str) -> tuple[bytes, str]:
    header, comma, payload = uri[len("data:") :].partition(",")
    if not comma:
        raise ValueError("a data: URI has a comma before its data")
    data = unquote_to_bytes(payload)
    if header.lower().endswith(";base64"):
        try:
            data = base64.b64decode(data.translate(None, b" \t\r\n"), validate=True)
        except ValueError:
            raise ValueError("the data: URI is not valid base64") from None
    return data, header


def _load(verb: str, source: str) -> tuple[bytes, str]:
    delivery, stated = _ask(verb, source)
    data = io.BytesIO()
    while piece := _ask("next", delivery)[0]:
        data.write(piece)
    return data.getvalue(), stated


def _ask(*args: object) -> list[Any]:
    from kedid_runtime.failures import ask  # It imports this package.

    return ask("media", *args)
