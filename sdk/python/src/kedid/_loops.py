"""Where code runs.

All gRPC happens on one event loop in a thread of its own, so there is a single implementation for
plain and asyncio callers, and it needs no locks. The user's code never runs there: a function gets
a thread, and a coroutine goes to the loop of whoever made the call. Context variables follow.
"""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")

_home: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar("home")


class _Background:
    """An event loop that starts when it is first needed."""

    def __init__(self, name: str) -> None:
        self._name, self._lock, self._pid = name, threading.Lock(), 0
        self.started: asyncio.AbstractEventLoop | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self.started is None:
                self.started, self._pid = asyncio.new_event_loop(), os.getpid()
                threading.Thread(
                    target=self.started.run_forever, name=self._name, daemon=True
                ).start()
        if self._pid != os.getpid():
            raise RuntimeError("gRPC does not survive a fork: fork before the first call, or spawn")
        return self.started


network = _Background("kedid")
_guest = _Background("kedid-callbacks")  # The home of callers that have no loop.


class Job(Generic[_T]):
    """A coroutine on the network loop, seen from outside.

    A waiter that is interrupted cancels it, and waits while it tidies up.
    """

    def __init__(
        self, work: Callable[[], Awaitable[_T]], home: asyncio.AbstractEventLoop | None
    ) -> None:
        self._loop = network.get()
        self._outcome: concurrent.futures.Future[asyncio.Task[_T]] = concurrent.futures.Future()
        self._outcome.set_running_or_notify_cancel()
        self._loop.call_soon_threadsafe(self._begin, work, home)

    def _begin(
        self, work: Callable[[], Awaitable[_T]], home: asyncio.AbstractEventLoop | None
    ) -> None:
        async def run() -> _T:
            _home.set(home)
            return await work()

        self._task = self._loop.create_task(run())
        self._task.add_done_callback(self._outcome.set_result)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        self._loop.call_soon(self._task.cancel)  # After its first step, so that it can tidy up.

    def join(self) -> asyncio.Task[_T]:
        return self._outcome.result()

    async def ajoin(self) -> asyncio.Task[_T]:
        return await asyncio.wrap_future(self._outcome)

    def result(self) -> _T:
        try:
            task = self.join()
        except BaseException:
            self.cancel()
            _discard(self.join())
            raise
        return task.result()

    async def aresult(self) -> _T:
        try:
            task = await self.ajoin()
        except asyncio.CancelledError:
            self.cancel()
            _discard(await self.ajoin())
            raise
        return task.result()


def _discard(task: asyncio.Task[Any]) -> None:
    _ = task.cancelled() or task.exception()


def block(work: Callable[[], Awaitable[_T]]) -> _T:
    """Do work on the network loop, for a plain caller."""
    with contextlib.suppress(RuntimeError):
        here = asyncio.get_running_loop()
        if here is _guest.started:
            # This call's coroutines could not run on the loop that it blocks.
            raise TypeError("an async callback must await its queries: define them with async def")
    return Job(work, None).result()


async def wait(work: Callable[[], Awaitable[_T]]) -> _T:
    """Do work on the network loop, for an asyncio caller."""
    return await Job(work, asyncio.get_running_loop()).aresult()


class CallbackError(Exception):
    """Carries what the user's code raised, which as a SystemExit would end an event loop."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(str(error) or type(error).__name__)
        self.error = error


async def call(function: Callable[..., Any], /, *args: object) -> Any:
    """Call the user's function, plain or async. Cancelling this cannot stop a plain one."""
    if not inspect.iscoroutinefunction(function):
        result = await _in_thread(lambda: function(*args))
        return await _at_home(lambda: result) if inspect.isawaitable(result) else result
    return await _at_home(lambda: function(*args))


def _in_thread(function: Callable[[], _T]) -> Awaitable[_T]:
    # A pool would deadlock on tools that run queries, and a stuck tool would hold up the exit.
    future: concurrent.futures.Future[_T] = concurrent.futures.Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(CallbackError(error))

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(future)


def _at_home(function: Callable[[], Awaitable[_T]]) -> Awaitable[_T]:
    async def run() -> _T:
        try:
            return await function()
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            raise CallbackError(error) from None

    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), _home.get() or _guest.get()))


class Tasks:
    """Background tasks that end with their owner."""

    def __init__(self) -> None:
        self.running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        return task

    def cancel(self) -> None:
        for task in self.running:
            task.cancel()
