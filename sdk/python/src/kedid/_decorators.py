"""Functions that run on a daemon, and the defaults that they run with."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, Unpack, cast, overload

from kedid import _loops, _options, _query
from kedid._client import Client, connection_of
from kedid._credentials import Credentials, StrPath
from kedid._options import Layer, Options
from kedid._query import Query, Source
from kedid._run import Run
from kedid._shared import _fields
from kedid._shared._tools import Function

_F = TypeVar("_F", bound=Function)

# Of the agent's options, a stored program takes a model and a policy. The others serve it.
_FIXED_WHEN_STORED = _options.AgentOptions.__optional_keys__ - {
    "model",
    "approval",
    "tools",
    "hooks",
}


class Configuration(Options, Credentials, total=False):
    server: str
    """The daemon's address. By default KEDI_SERVER, or else 127.0.0.1:7450."""


def configure(**configuration: Unpack[Configuration]) -> None:
    """Set the daemon and the default options of every query, in place of any earlier ones."""
    given: dict[str, Any] = dict(configuration)
    access = {
        name: given.pop(name)
        for name in ("server", *Credentials.__optional_keys__)
        if name in given
    }
    if "request_id" in given:
        raise TypeError("a request_id names one run: give it to kedid.context")
    if given.get("client") is None:
        given["client"] = Client(**access)
    elif access:
        raise TypeError(f"give a client or a {min(access)}, not both")
    _options.configured = _options.layer(given)


@overload
def query(function: _F, /) -> _F: ...
@overload
def query(**options: Unpack[Options]) -> Callable[[_F], _F]: ...
def query(function: Function | None = None, /, **options: Any) -> object:
    """Make a function, plain or async, run the Kedi source in its docstring, not its body."""
    layer = _options.layer(options)

    def decorate(function: Function) -> Function:
        _fields.function("a query", function)
        source = _query.from_docstring(function)
        return _wrap(function, lambda: source, layer)

    return decorate if function is None else decorate(function)


def bind(
    file: StrPath | None = None,
    *,
    include: Sequence[str] = (),
    reload: bool = False,
    stored: str | None = None,
    **options: Unpack[Options],
) -> Callable[[_F], _F]:
    """Make a function run a .kedi file, or the query of its name in a stored program.

    A relative path starts at the function's module. The modules that the file imports go with it,
    as do the files in its folder that the patterns of `include` match. With `reload` they are read
    for each call, and otherwise once.
    """
    layer, patterns = _options.layer(options), _fields.sequence("include", include, str)
    if (file is None) == (stored is None) or callable(file):
        raise TypeError("bind takes a file or a stored program")
    if stored and (fixed := layer.keys() & _FIXED_WHEN_STORED):
        raise TypeError(f"{min(fixed)} belongs to the stored program, and cannot be given here")

    def decorate(function: _F) -> _F:
        if file is None:
            return _wrap(function, lambda: Source(stored=stored), layer)
        entry = (Path(inspect.getfile(inspect.unwrap(function))).parent / file).absolute()
        source = _query.from_file(entry, patterns)
        return _wrap(
            function, lambda: _query.from_file(entry, patterns) if reload else source, layer
        )

    return decorate


@functools.cache
def _default_client() -> Client:
    return Client()


def _wrap(function: _F, source: Callable[[], Source], layer: Layer) -> _F:
    defined = Query(function, source, layer)

    def prepare(args: tuple[object, ...], kwargs: dict[str, object]) -> Run:
        options = _options.resolve(layer)
        start, program = defined.start(options, *args, **kwargs)
        return Run(
            connection_of(options.get("client") or _default_client()), program, options, start
        )

    def call(*args: object, **kwargs: object) -> object:
        run = prepare(args, kwargs)
        value = _loops.block(run.play)
        return _query.result(run.name, value, defined.signature.result)

    async def call_async(*args: object, **kwargs: object) -> object:
        run = prepare(args, kwargs)
        value = await _loops.wait(run.play)
        return _query.result(run.name, value, defined.signature.result)

    wrapper = functools.wraps(function)(
        call_async if inspect.iscoroutinefunction(function) else call
    )
    vars(wrapper)["__kedid_query__"] = defined
    return cast("_F", wrapper)
