"""The entry points that the worker calls."""

import io
import sys
from typing import Annotated

import kedi
import kedi.agent_adapter
from kedid_runtime import adapters, checking, facts, operations, records, writing
from kedid_runtime.link import Channel, link
from kedid_runtime.parameters import Parameters

# Enough to follow a value that is nested as deeply as Go allows.
_RECURSION_LIMIT = 4000


class _Output(io.TextIOBase):
    """Standard output and error, which become events of the run."""

    encoding = "utf-8"

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        link.print(text, promptly=text.endswith("\n"))
        return len(text)

    def flush(self) -> None:
        link.print("", promptly=True)


def serve(channel: Channel) -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    sys.stdout = sys.stderr = _Output()
    try:
        link.serve(channel, operations.perform)
    finally:
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def warm() -> None:
    """Use once what most runs use, so that its lazy imports and caches are shared by all."""
    score = Annotated[int, "words", kedi.Constraints(ge=0)]

    @kedi.type
    class Bare:
        name: Annotated[str, kedi.Constraints(pattern=".")]

    def function(bare: Bare, count: int = 1) -> None: ...

    cls = records.declare("Warm")
    fields = {"score": records.Field(score), "bares": records.Field(list[Bare], [])}
    records.lay_out(cls, fields, "ignore")
    adapters.schema(cls)
    writing.to_json(checking.check(adapters.decode('{"score":1}', cls, False), cls))
    parameters = Parameters(function)
    parameters.schema()
    parameters.canonical('{"bare":{"name":"a"}}')
    facts.analyze('[[1,1,2,"import a\\nb = [c for c in a]"]]')
