"""Serves one session. The frames are those of session.go."""

import ast
import builtins
import inspect
import itertools
import json
import sys
import traceback
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn, TypedDict

from kedid_script import subset
from kedid_script.loop import Future, Loop, Task
from kedid_worker.channel import Channel

# The variable that takes the last expression. No code can spell it.
_RESULT = "<result>"


class Beginning(TypedDict):
    source: str
    check_only: bool
    builtins: list[str]
    functions: dict[str, list[str] | None]
    print_bytes: int
    value_bytes: int


class Superseded(BaseException):
    """Unwinds code that waits in an ordinary function, if new code comes and no answer."""


class Session:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._loop = Loop()
        self._asyncio = ModuleType("asyncio")
        vars(self._asyncio)["gather"] = self._loop.gather
        self._given: dict[str, Any] = {}
        self._variables: dict[str, Any] = {"__builtins__": self._given}
        self._ids = itertools.count()
        self._next: Beginning | None = None
        self._reset(print_bytes=0, value_bytes=0)

    def _reset(self, print_bytes: int, value_bytes: int) -> None:
        self._room, self._value_bytes = print_bytes, value_bytes
        self._output: list[str] = []
        self._truncated = False
        self._calls: list[dict[str, object]] = []
        self._waiting: dict[int, Future] = {}
        self._raised: list[BaseException] = []

    def serve(self) -> NoReturn:
        while True:
            begin = self._next or json.loads(self._channel.receive())["begin"]
            # While _next is set, what unwinds can make no call.
            self._next = begin
            self._loop.abandon()
            self._next = None
            self._reset(begin["print_bytes"], begin["value_bytes"])
            main = self._loop.spawn(self._evaluate(begin))
            self._loop.run(main)
            while not main.done and not self._next:
                self._exchange()
                self._loop.run(main)
            if not self._next:
                self._send(self._outcome(main))

    async def _evaluate(self, begin: Beginning) -> str:
        self._furnish(begin)
        tree = ast.parse(begin["source"], subset.FILE)
        awaitable = {name for name, positional in begin["functions"].items() if not positional}
        subset.check(
            tree,
            self._given | self._variables,
            awaitable - self._variables.keys(),
            all_names=begin["check_only"],
        )
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            store = ast.Assign([ast.Name(_RESULT, ast.Store())], last.value)
            tree.body[-1] = ast.fix_missing_locations(ast.copy_location(store, last))
        code = compile(tree, subset.FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        if not begin["check_only"] and (coroutine := eval(code, self._variables)):
            await coroutine
        return self._encode("the result", self._variables.pop(_RESULT, None))

    def _furnish(self, begin: Beginning) -> None:
        """Give the code its names, as built-ins so that they never overwrite a variable."""
        self._given.clear()
        self._given.update({name: getattr(builtins, name) for name in begin["builtins"]})
        self._given.update(print=self._print, asyncio=self._asyncio, __import__=self._import)
        for name, positional in begin["functions"].items():
            function = self._ordinary(name, positional) if positional else self._async(name)
            function.__name__ = function.__qualname__ = name
            self._given[name] = function

    def _import(self, name: str, *args: Any) -> ModuleType:
        # Python imports for itself too, as when a string is encoded.
        return self._asyncio if name == "asyncio" else builtins.__import__(name, *args)

    def _async(self, name: str) -> Callable[..., Any]:
        async def wait(arguments: str) -> Any:
            return json.loads(await self._call(name, arguments))

        wait.__qualname__ = name

        def function(*args: object, **arguments: object) -> Any:
            if args:
                raise TypeError(f"{name}() takes only keyword arguments")
            return wait(self._encode(f"the arguments of {name}", arguments))

        return function

    def _ordinary(self, name: str, positional: list[str]) -> Callable[..., Any]:
        def function(*args: object, **arguments: object) -> Any:
            if len(args) > len(positional) or arguments.keys() & positional[: len(args)]:
                raise TypeError(f"{name}() takes {', '.join(positional)}, each once")
            arguments.update(zip(positional, args, strict=False))
            future = self._call(name, self._encode(f"the arguments of {name}", arguments))
            while not future.done:
                if self._next:
                    raise Superseded
                self._exchange()
            if future.error:
                raise future.error
            return json.loads(future.value)

        return function

    def _call(self, name: str, arguments: str) -> Future:
        number = next(self._ids)
        self._calls.append({"id": number, "name": name, "arguments": arguments})
        future = self._waiting[number] = Future()
        return future

    def _exchange(self) -> None:
        """Hand over the new calls, and wait for answers or for other code."""
        calls, self._calls = self._calls, []
        self._send({"calls": calls})
        request = json.loads(self._channel.receive())
        self._next = request.get("begin")
        for answer in request.get("answers", ()):
            error = None
            if answer["failed"]:
                error = RuntimeError(answer["text"])
                self._raised.append(error)
            self._loop.settle(self._waiting.pop(answer["id"]), answer["text"], error)

    def _send(self, reply: dict[str, object]) -> None:
        reply.update(output="".join(self._output), truncated=self._truncated)
        self._output.clear()
        self._channel.send(json.dumps(reply, ensure_ascii=False).encode(errors="replace"))

    def _print(
        self, *values: object, sep: str | None = None, end: str | None = None, flush: bool = False
    ) -> None:
        text = (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end)
        data = text.encode(errors="replace")
        if data and not self._truncated:
            self._output.append(data[: self._room].decode(errors="ignore"))
            self._truncated = len(data) > self._room
            self._room -= len(data)

    def _encode(self, what: str, value: object) -> str:
        def refuse(part: object) -> NoReturn:
            if inspect.iscoroutine(part):
                raise TypeError(f"{what} must be JSON data: a call in it lacks `await`")
            raise TypeError(f"{what} must be JSON data, which a {type(part).__name__} is not")

        text = json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=refuse
        )
        if len(text.encode()) > self._value_bytes:
            raise ValueError(f"{what} may be at most {self._value_bytes} bytes of JSON")
        return text

    def _outcome(self, main: Task) -> dict[str, object]:
        error = main.error
        if error is None:
            return {"value": main.value}
        name = error.name if isinstance(error, NameError) else None
        uncaught = any(error is raised for raised in self._raised)
        return {"error": {"message": _describe(error), "name": name, "uncaught": uncaught}}


def _describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg} (line {error.lineno or 1}). Nothing was run."
    text = f"{type(error).__name__}: {error}"[:1500]
    frames = traceback.walk_tb(error.__traceback__)
    if lines := [line for frame, line in frames if frame.f_code.co_filename == subset.FILE]:
        text += f" (line {lines[-1]})"
    if "'coroutine'" in text:
        text += ". A call lacks `await`."
    return text


def serve(channel: Channel) -> None:
    # The limit guards CPU time, which the worker's own limit does already.
    sys.set_int_max_str_digits(0)
    warnings.simplefilter("ignore")
    Session(channel).serve()
