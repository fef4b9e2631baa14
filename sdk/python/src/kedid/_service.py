"""A host or a reviewer that is at work for the length of a `with` block."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import Awaitable, Callable
from typing import Self

from kedid import _loops

Serve = Callable[[Callable[[], None]], Awaitable[None]]


class _Service:
    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._job: _loops.Job[None] | None = None
        self._stopped = False

    def _begin(self, home: asyncio.AbstractEventLoop | None) -> "concurrent.futures.Future[bool]":
        """Return a future that says whether the service got ready, or ended first."""
        if self._job:
            raise RuntimeError("a service can be entered only once")
        ready: concurrent.futures.Future[bool] = concurrent.futures.Future()
        ready.set_running_or_notify_cancel()

        def settle(outcome: bool) -> None:
            if not ready.done():
                ready.set_result(outcome)

        async def work() -> None:
            try:
                with contextlib.suppress(asyncio.CancelledError):
                    await self._serve(lambda: settle(True))
            finally:
                settle(False)

        self._job = _loops.Job(work, home)
        if self._stopped:
            self._job.cancel()
        return ready

    @property
    def _running(self) -> _loops.Job[None]:
        if self._job is None:
            raise RuntimeError("a service works only inside its `with` block")
        return self._job

    def stop(self) -> None:
        """Take no more work, so that `wait` returns. Any thread or signal handler may call this."""
        stopped, self._stopped = self._stopped, True
        if self._job and not stopped:
            self._job.cancel()


class Service(_Service):
    """Entering waits until it is at work, however long the daemon is away. Leaving stops it."""

    def __enter__(self) -> Self:
        ready = self._begin(None)
        try:
            if not ready.result():
                self.wait()
        except BaseException:
            self.stop()
            raise
        return self

    def wait(self) -> None:
        """Wait until it has stopped, or raise what ended it."""
        self._running.join().result()

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.wait()


class AsyncService(_Service):
    """Entering waits until it is at work, however long the daemon is away. Leaving stops it."""

    async def __aenter__(self) -> Self:
        ready = self._begin(asyncio.get_running_loop())
        try:
            if not await asyncio.wrap_future(ready):
                await self.wait()
        except BaseException:
            self.stop()
            raise
        return self

    async def wait(self) -> None:
        """Wait until it has stopped, or raise what ended it."""
        (await self._running.ajoin()).result()

    async def __aexit__(self, *_: object) -> None:
        self.stop()
        await self.wait()
