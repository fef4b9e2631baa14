"""What the compiler wants to know of a fragment, found without running it."""

import ast
import dis
import json
from collections.abc import Iterator
from types import CodeType

from kedid_runtime.compiler import GLOBALS, PRELUDE, Source
from kedid_runtime.link import Message

# Code that reads one of these can reach or bind names that it does not spell out.
_REFLECTIVE = frozenset({"globals", "vars", "locals", "eval", "exec", GLOBALS})


def analyze(batch: str) -> str:
    """Return the facts of each fragment in a JSON list."""
    return json.dumps([_examine(Source("<kedi>", "", *fragment)) for fragment in json.loads(batch)])


def _examine(source: Source) -> Message:
    try:
        body = source.parse()
        starred = source.form == PRELUDE and any(_starred(statement) for statement in body)
        code = source.compile(body)
    except SyntaxError as error:
        col = source.col + max((error.offset or 1) - 1, 0)
        return {"error": {"text": error.msg, "line": error.lineno or source.line, "col": col}}
    except (RecursionError, MemoryError):
        message = "the code is nested too deeply"
        return {"error": {"text": message, "line": source.line, "col": source.col}}
    except ValueError as error:  # a null byte, before 3.12
        return {"error": {"text": str(error), "line": source.line, "col": source.col}}

    reads: dict[str, tuple[int, int]] = {}
    binds: set[str] = set()
    for scope in _scopes(code):
        named = [i for i in dis.get_instructions(scope) if i.opname.endswith(("_NAME", "_GLOBAL"))]
        own = {i.argval for i in named if i.opname == "STORE_NAME"}
        binds.update(own if scope is code else ())
        binds.update(i.argval for i in named if i.opname == "STORE_GLOBAL")
        for load in named:
            if load.opname.startswith("LOAD") and load.argval not in own and load.positions:
                place = (load.positions.lineno or source.line, load.positions.col_offset or 0)
                reads[load.argval] = min(place, reads.get(load.argval, place))
    return {
        "reads": [
            {"text": name, "line": line, "col": source.column(line, at)}
            for name, (line, at) in sorted(reads.items(), key=lambda read: read[1])
            if not name.startswith("__") and name not in binds
        ],
        "binds": sorted(binds) if source.form == PRELUDE else [],
        "open": starred or not _REFLECTIVE.isdisjoint(reads),
    }


def _starred(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(statement))


def _scopes(code: CodeType) -> Iterator[CodeType]:
    pending = [code]
    while pending:
        scope = pending.pop()
        yield scope
        pending += [const for const in scope.co_consts if isinstance(const, CodeType)]
