"""Serving a toolset to every durable run."""

import asyncio
import dataclasses
import logging
import uuid
from collections.abc import Callable, Mapping

from kedid import _errors, _loops, _tools, api
from kedid._connection import CONFIRMATION, Connection, Outage, Stream, ended_early, log, qualify
from kedid._errors import KediExecutionError
from kedid._recent import Recent
from kedid._tools import Tool
from kedid._types import Types

_Key = tuple[str, int]
_GRACE = 1.0


@dataclasses.dataclass
class _Call:
    task: asyncio.Task[None]
    result: api.HostRequest | None = None


class Host:
    """One process ID, and all that has been run under it."""

    def __init__(
        self, connection: Connection, toolset: str, tools: Mapping[str, Tool], capacity: int
    ) -> None:
        types = Types()
        self._register = api.Register(
            toolset=qualify("toolsets", toolset),
            tools=[tool.message(types) for tool in tools.values()],
            capacity=capacity,
            process_id=uuid.uuid4().hex,
        )
        self._register.types.extend(types.messages)
        self._connection, self._tools = connection, tools
        self._calls: dict[_Key, _Call] = {}  # Until the daemon has the result, or wants none.
        self._closed: Recent[_Key] = Recent()
        self._tasks = _loops.Tasks()
        self._outage = Outage()
        self._stream: Stream[api.HostResponse] | None = None
        self._draining = False

    async def serve(self, ready: Callable[[], None]) -> None:
        """Serve until cancelled, and then finish the calls that are open."""
        follower = asyncio.create_task(self._follow(ready))
        try:
            await asyncio.shield(follower)
        except asyncio.CancelledError:
            self._draining = True
            if self._stream:
                self._stream.send(api.HostRequest(drain=api.Drain()))
            # A daemon that does not answer must not keep a host that has nothing left to do.
            while self._stream or self._calls:
                await asyncio.wait([follower], timeout=CONFIRMATION)
                if follower.done():
                    return follower.result()
                if not self._calls:
                    break
        finally:
            follower.cancel()
            self._tasks.cancel()

    async def _follow(self, ready: Callable[[], None]) -> None:
        while True:
            try:
                await self._attend(ready)
                error = ended_early()
            except KediExecutionError as broken:
                error = broken
            if self._draining and not self._calls:
                return
            if not _errors.transient(error) or (self._draining and self._outage.long):
                raise error
            await self._outage.pause(error)

    async def _attend(self, ready: Callable[[], None]) -> None:
        opening, method = api.HostRequest(register=self._register), "ToolService/Host"
        async with self._connection.stream(
            method, opening, api.HostResponse, self._outage
        ) as stream:
            for call in self._calls.values():
                if call.result:
                    stream.send(call.result)
            if self._draining:
                stream.send(api.HostRequest(drain=api.Drain()))
            self._stream = stream
            try:
                while (message := await stream.read()) is not None:
                    self._outage.end()
                    match kind := message.WhichOneof("kind"):
                        case "registered":
                            ready()
                        case "tool_call":
                            self._begin(message.tool_call)
                        case "withdrawn" | "answer_recorded" | "answer_ignored":
                            closed = getattr(message, kind)
                            self._close((closed.id, closed.attempt))
            finally:
                self._stream = None

    def _begin(self, call: api.ToolCall) -> None:
        key = call.id, call.attempt
        if key not in self._calls and key not in self._closed:
            self._calls[key] = _Call(self._tasks.start(self._answer(key, call)))

    async def _answer(self, key: _Key, call: api.ToolCall) -> None:
        # The daemon's word that the call has timed out may be lost.
        limit = call.timeout.ToTimedelta().total_seconds()
        try:
            async with asyncio.timeout(limit + _GRACE if limit else None):
                result, error = await _tools.attempt(self._tools, call)
        except TimeoutError:
            self._close(key)
            return
        if error:  # The daemon is told no traceback, nor why a result could not be sent.
            level = logging.INFO if result.HasField("error") else logging.ERROR
            log.log(level, "%s failed in %s", call.tool, call.run, exc_info=error)
        self._calls[key].result = answer = api.HostRequest(tool_result=result)
        if self._stream:
            self._stream.send(answer)

    def _close(self, key: _Key) -> None:
        if call := self._calls.pop(key, None):
            call.task.cancel()
        self._closed.add(key)
