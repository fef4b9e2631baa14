"""The two faces of a connection: one that blocks, and one for asyncio."""

import functools
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Mapping,
    Sequence,
)
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from kedid import _calls, _loops, _options, api
from kedid._approval import Approver
from kedid._connection import Connection, qualify
from kedid._credentials import Credentials
from kedid._host import Host
from kedid._review import Review
from kedid._service import AsyncService, Service
from kedid._shared import _fields
from kedid._shared._tools import Function, ToolSpec

_P = ParamSpec("_P")
_T = TypeVar("_T")
_S = TypeVar("_S", Service, AsyncService)


class _Client(Generic[_S]):
    _service: type[_S]

    def __init__(self, server: str | None = None, **credentials: Unpack[Credentials]) -> None:
        """Name a daemon, by default KEDI_SERVER or else 127.0.0.1:7450. The first call connects.

        For replicas, give a DNS name that has several addresses, or several with commas between.
        """
        self._connection = Connection(server, credentials)

    def host(self, toolset: str, tools: Sequence[Function | ToolSpec], *, capacity: int = 16) -> _S:
        """Serve tools to every durable run. On stopping, it finishes the calls that it has."""
        host = Host(self._connection, toolset, _options.by_name(tools), capacity)
        return self._service(host.serve)

    def review(
        self,
        approver: Approver,
        *,
        run: str = "",
        subject: str = "",
        labels: Mapping[str, str] | None = None,
        decider: str = "",
    ) -> _S:
        """Put each pending request that meets the conditions to an approver, all at once."""
        _fields.function("approver", approver)
        start = api.ReviewStart(run=qualify("runs", run), subject=subject, labels=labels)
        return self._service(Review(self._connection, start, approver, decider).serve)


def connection_of(client: object) -> Connection:
    return _fields.instance("client", client, _Client)._connection


def _blocking(
    call: Callable[Concatenate[Connection, _P], Awaitable[_T]],
) -> Callable[Concatenate["Client", _P], _T]:
    @functools.wraps(call)
    def method(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return _loops.block(lambda: call(self._connection, *args, **kwargs))

    return method


def _awaitable(
    call: Callable[Concatenate[Connection, _P], Awaitable[_T]],
) -> Callable[Concatenate["AsyncClient", _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(call)
    async def method(self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await _loops.wait(lambda: call(self._connection, *args, **kwargs))

    return method


def _iterable(
    call: Callable[Concatenate[Connection, _P], AsyncGenerator[_T]],
) -> Callable[Concatenate["Client", _P], Generator[_T]]:
    @functools.wraps(call)
    def method(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> Generator[_T]:
        items = call(self._connection, *args, **kwargs)
        try:
            while (item := _loops.block(lambda: anext(items, None))) is not None:
                yield item
        finally:
            _loops.Job(items.aclose, None)

    return method


def _async_iterable(
    call: Callable[Concatenate[Connection, _P], AsyncGenerator[_T]],
) -> Callable[Concatenate["AsyncClient", _P], AsyncGenerator[_T]]:
    @functools.wraps(call)
    async def method(
        self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs
    ) -> AsyncGenerator[_T]:
        items = call(self._connection, *args, **kwargs)
        try:
            while (item := await _loops.wait(lambda: anext(items, None))) is not None:
                yield item
        finally:
            _loops.Job(items.aclose, None)

    return method


class Client(_Client[Service]):
    """A connection to a daemon, for any number of threads. A name may omit its collection."""

    _service = Service

    compile = _blocking(_calls.compile_)
    create_program = _blocking(_calls.create_program)
    get_program = _blocking(_calls.get_program)
    list_programs = _iterable(_calls.list_programs)
    delete_program = _blocking(_calls.delete_program)
    start = _blocking(_calls.start)
    attach = _blocking(_calls.attach)
    wait = _blocking(_calls.wait)
    watch = _iterable(_calls.watch)
    get_run = _blocking(_calls.get_run)
    list_runs = _iterable(_calls.list_runs)
    cancel_run = _blocking(_calls.cancel_run)
    retry_run = _blocking(_calls.retry_run)
    delete_run = _blocking(_calls.delete_run)
    get_conversation = _blocking(_calls.get_conversation)
    delete_conversation = _blocking(_calls.delete_conversation)
    list_toolsets = _iterable(_calls.list_toolsets)
    get_approval = _blocking(_calls.get_approval)
    list_approvals = _iterable(_calls.list_approvals)
    decide = _blocking(_calls.decide)

    def close(self) -> None:
        _loops.block(self._connection.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client[AsyncService]):
    """A connection to a daemon, for any number of event loops. A name may omit its collection."""

    _service = AsyncService

    compile = _awaitable(_calls.compile_)
    create_program = _awaitable(_calls.create_program)
    get_program = _awaitable(_calls.get_program)
    list_programs = _async_iterable(_calls.list_programs)
    delete_program = _awaitable(_calls.delete_program)
    start = _awaitable(_calls.start)
    attach = _awaitable(_calls.attach)
    wait = _awaitable(_calls.wait)
    watch = _async_iterable(_calls.watch)
    get_run = _awaitable(_calls.get_run)
    list_runs = _async_iterable(_calls.list_runs)
    cancel_run = _awaitable(_calls.cancel_run)
    retry_run = _awaitable(_calls.retry_run)
    delete_run = _awaitable(_calls.delete_run)
    get_conversation = _awaitable(_calls.get_conversation)
    delete_conversation = _awaitable(_calls.delete_conversation)
    list_toolsets = _async_iterable(_calls.list_toolsets)
    get_approval = _awaitable(_calls.get_approval)
    list_approvals = _async_iterable(_calls.list_approvals)
    decide = _awaitable(_calls.decide)

    async def close(self) -> None:
        await _loops.wait(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
