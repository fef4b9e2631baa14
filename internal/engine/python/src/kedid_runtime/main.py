"""The entry points that the worker calls."""

import contextlib
import io
import json
import sys
from typing import Annotated

from pydantic import BaseModel
from typing_extensions import Buffer

import kedi
import kedi.agent_adapter
from kedid_runtime import adapters, checking, facts, operations, records, replayable, wire, writing
from kedid_runtime.compiler import EXPRESSION, FENCE
from kedid_runtime.link import Channel, Message, link
from kedid_runtime.parameters import Parameters

# Enough to follow a value that is nested as deeply as Go allows.
_RECURSION_LIMIT = 4000


class _Output(io.RawIOBase):
    """Standard output and error, which become events of the run."""

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer, /) -> int:
        written = bytes(data)
        link.print(written.decode(errors="replace"), promptly=written.endswith(b"\n"))
        return len(written)

    def flush(self) -> None:
        link.print("", promptly=True)


def serve(channel: Channel) -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        _Output(), "utf-8", "backslashreplace", write_through=True
    )
    try:
        link.serve(channel, operations.perform)
    finally:
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def warm() -> None:
    """Use what most runs use, so that all share its lazy imports, caches and specialised code."""
    for _ in range(8):
        _exercise()
        rehearse()


def before_sandbox() -> None:
    replayable.install()


def rehearse() -> None:
    """Serve a fragment. A worker in the pool thus copies ahead the pages that a run will write."""
    replayable.start(0)
    for form, text in (FENCE, "n += 1\nreturn [n, len('')]"), (EXPRESSION, "n + 1"):
        with contextlib.suppress(EOFError):
            link.serve(_Rehearsal(form, text), operations.perform)
    wire.drop_all()


class _Rehearsal:
    """Plays the daemon, which has a fragment compiled and then evaluated."""

    def __init__(self, form: int, text: str) -> None:
        self._fragment = ["<kedid>/rehearsal", "rehearsal", 1, 1, form, text]
        self._replies: list[Message] = []

    def send(self, frame: bytes) -> None:
        self._replies.append(json.loads(frame))

    def receive(self) -> bytes:
        def listed(*items: object) -> list[Message]:
            return [wire.encode(item) for item in items]

        match self._replies:
            case []:
                op, args = "compile", listed(*self._fragment)
            case [{"args": [source, *_]}]:
                lists = [{"k": "list", "items": items} for items in (listed("n"), listed("n", 1))]
                op, args = "eval", [source, {"k": "None"}, *lists]
            case [_, {"args": _}]:
                raise EOFError
            case _:
                raise RuntimeError(f"the rehearsal has failed: {self._replies[-1]}")
        return json.dumps({"id": 0, "op": op, "args": args}).encode()


def _exercise() -> None:
    score = Annotated[int, "words", kedi.Constraints(ge=0)]

    @kedi.type
    class Bare:
        name: Annotated[str, kedi.Constraints(pattern=".")]

    class Model(BaseModel):
        ratio: float = 0.5

    def function(bare: Bare, model: Model | None = None) -> None: ...

    cls = records.declare("Warm")
    fields = {"score": records.Field(score), "bares": records.Field(list[Bare], [])}
    records.lay_out(cls, fields, "ignore")
    adapters.schema(cls)
    writing.to_json(checking.check(adapters.decode('{"score":1}', cls, False), cls))
    parameters = Parameters(function)
    parameters.schema()
    parameters.canonical('{"bare":{"name":"a"}}')
    facts.analyze('[[1,1,2,"import a\\nb = [c for c in a]"]]')
