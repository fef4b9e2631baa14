"""Calls and streams to a daemon's replicas, and the pacing of attempts while they are away."""

import asyncio
import contextlib
import logging
import os
import random
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Generic, TypeVar, cast

import grpc
from google.protobuf.message import Message

from kedid import _errors, _loops, _trace, _values
from kedid._credentials import Access, Credentials, is_loopback
from kedid._errors import KediExecutionError

log = logging.getLogger("kedid")

_M = TypeVar("_M", bound=Message)
_T = TypeVar("_T")

CONFIRMATION = 3.0  # How many seconds the daemon has to confirm a cancel or a drain.
PATIENCE = 30.0  # How long to keep trying where no run is known to exist, or the caller is leaving.
_FIRST_DELAY, _MAX_DELAY = 0.05, 2.0

_OPTIONS = [
    ("grpc.max_send_message_length", _values.MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", _values.MAX_MESSAGE_BYTES),
    ("grpc.max_metadata_size", 16 << 10),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", int(_MAX_DELAY * 1000)),
    # A stream may be silent for days, so only a ping shows that its daemon has frozen.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Outage:
    """Paces the attempts to reach a daemon."""

    def __init__(self) -> None:
        self.reached = False
        """Whether a daemon has ever been connected to, or has said when to come back."""
        self._since = self._delay = 0.0

    def end(self) -> None:
        self._delay = 0.0

    @property
    def long(self) -> bool:
        return self._delay > 0 and time.monotonic() - self._since > PATIENCE

    def worth_waiting(self, error: KediExecutionError) -> bool:
        """Tell whether a call that has started nothing yet should be made again."""
        delay = error.failure.retry_delay.ToTimedelta().total_seconds()
        return self.reached and _errors.transient(error) and not self.long and delay <= PATIENCE

    async def pause(self, cause: KediExecutionError) -> None:
        if cause.reason == "STREAM_AGED":  # The daemon is well, and only spreads its load.
            self.end()
            return
        if not self._delay:
            self._since = time.monotonic()
            log.info("trying again after %s: %s", cause.reason, cause)
        self._delay = min(max(2 * self._delay, _FIRST_DELAY), _MAX_DELAY)
        asked = cause.failure.retry_delay.ToTimedelta().total_seconds()
        await asyncio.sleep(asked + random.uniform(self._delay / 2, self._delay))


class Stream(Generic[_M]):
    """An open call. Sending never waits or fails: what ends the stream comes from reading it."""

    def __init__(self, call: grpc.aio.StreamStreamCall[Message, _M]) -> None:
        self._call, self.heard = call, False
        self._outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send())

    def send(self, message: Message) -> None:
        self._outbox.put_nowait(message)

    def half_close(self) -> None:
        self._outbox.put_nowait(None)

    async def _send(self) -> None:
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while (message := await self._outbox.get()) is not None:
                await self._call.write(message)
            await self._call.done_writing()

    async def read(self) -> _M | None:
        """Return the next message, or None if the stream has ended well."""
        with _translated():
            message = await self._call.read()
        self.heard = True
        return cast("_M", message) if isinstance(message, Message) else None

    def close(self) -> None:
        self._sender.cancel()
        self._call.cancel()


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except grpc.aio.AioRpcError as status:
        raise _errors.from_status(status) from None
    except asyncio.CancelledError:
        # A channel that closes cancels its calls, but not the tasks that wait for them.
        if (task := asyncio.current_task()) and not task.cancelling():
            raise RuntimeError("the client is closed") from None
        raise


class Connection:
    """The way to a daemon. Its coroutines run on the network loop."""

    def __init__(self, server: str | None, credentials: Credentials) -> None:
        server = server or os.getenv("KEDI_SERVER") or "127.0.0.1:7450"
        self._addresses = [address.strip() for address in server.split(",")]
        if not all(self._addresses) or "://" in server:
            raise ValueError(f"a server is host:port, or several with commas between: {server!r}")
        self._access = Access(credentials, self._addresses)
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._streams: set[Stream[Any]] = set()
        self._closed = False
        weakref.finalize(self, _abandon, self._channels).atexit = False

    async def close(self) -> None:
        self._closed = True
        for stream in self._streams:
            stream.close()
        await _close(self._channels)

    async def _channel(self, outage: Outage) -> grpc.aio.Channel:
        """Return a replica that is up, or else one whose calls will say what is wrong."""
        for address in random.sample(self._addresses, len(self._addresses)):
            if self._closed:
                raise RuntimeError("the client is closed")
            channel = self._channels.get(address) or self._dial(address)
            states = grpc.ChannelConnectivity
            while (state := channel.get_state(True)) in (states.IDLE, states.CONNECTING):
                await channel.wait_for_state_change(state)
            if state == states.READY:
                outage.reached = True
                break
        return channel

    def _dial(self, address: str) -> grpc.aio.Channel:
        options = [*_OPTIONS, ("grpc.enable_http_proxy", not is_loopback(address))]
        tls = self._access.tls
        self._channels[address] = (
            grpc.aio.secure_channel(address, tls, options)
            if tls
            else grpc.aio.insecure_channel(address, options)
        )
        return self._channels[address]

    async def _headers(self) -> grpc.aio.Metadata:
        return grpc.aio.Metadata(*(await self._access.headers() | _trace.headers()).items())

    async def call(
        self, method: str, request: Message, response: type[_M], *, repeatable: bool = False
    ) -> _M:
        """Make a unary call. One that is not repeatable is made again only if it did nothing."""
        outage = Outage()
        while True:
            headers, channel = await self._headers(), await self._channel(outage)
            stub = channel.unary_unary(f"/kedi.v1.{method}", _encode, response.FromString)
            try:
                with _translated():
                    return await stub(request, metadata=headers)
            except KediExecutionError as error:
                safe = repeatable or error.failure.HasField("retry_delay")
                if not (safe and outage.worth_waiting(error)):
                    raise
                await outage.pause(error)

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, first: Message, response: type[_M], outage: Outage
    ) -> AsyncIterator[Stream[_M]]:
        headers, channel = await self._headers(), await self._channel(outage)
        stub = channel.stream_stream(f"/kedi.v1.{method}", _encode, response.FromString)
        stream = Stream(stub(metadata=headers))
        stream.send(first)
        self._streams.add(stream)
        try:
            yield stream
        except KediExecutionError as error:
            if error.failure.message == _errors.STATUS_LOST and not stream.heard:
                await _raise_refusal(Stream(stub(metadata=headers)))
            raise
        finally:
            self._streams.discard(stream)
            stream.close()


async def _raise_refusal(stream: Stream[Any]) -> None:
    """Learn why a call is refused at the door, from one that writes nothing and so does nothing."""
    stream.half_close()
    try:
        while await stream.read() is not None:
            pass
    except KediExecutionError as error:
        if isinstance(error, _errors.AccessError) or _errors.transient(error):
            raise error from None
    finally:
        stream.close()


async def persist(attempt: Callable[[], Awaitable[_T]], outage: Outage) -> _T:
    """Repeat an attempt for as long as the daemon is away."""
    while True:
        try:
            return await attempt()
        except KediExecutionError as error:
            if not _errors.transient(error):
                raise
            await outage.pause(error)


def ended_early() -> KediExecutionError:
    return _errors.local(grpc.StatusCode.UNAVAILABLE, "the daemon ended the stream")


def qualify(collection: str, name: str | None) -> str:
    """Put a name in its collection, unless it is there or is empty."""
    return f"{collection}/{name.removeprefix(collection + '/')}" if name else ""


def _encode(message: Any) -> bytes:
    encoded: bytes = message.SerializeToString(deterministic=True)
    return encoded


async def _close(channels: dict[str, grpc.aio.Channel]) -> None:
    while channels:
        await channels.popitem()[1].close()


def _abandon(channels: dict[str, grpc.aio.Channel]) -> None:
    if channels and _loops.network.started:
        asyncio.run_coroutine_threadsafe(_close(channels), _loops.network.started)
