"""All of asyncio that code gets. It has no clock and no I/O, so the daemon decides every order."""

from collections import deque
from collections.abc import Awaitable, Coroutine, Generator
from typing import Any


class Future:
    """An outcome that coroutines wait for."""

    def __init__(self) -> None:
        self.done = False
        self.value: Any = None
        self.error: BaseException | None = None
        self.waiters: list[Task] = []

    def __await__(self) -> Generator["Future", None, Any]:
        if not self.done:
            yield self
        if self.error is not None:
            raise self.error
        return self.value


class Task(Future):
    """The outcome of a coroutine."""

    def __init__(self, coroutine: Coroutine[Any, None, Any]) -> None:
        super().__init__()
        self.coroutine = coroutine


class Loop:
    """Runs coroutines first in, first out."""

    def __init__(self) -> None:
        self._ready: deque[Task] = deque()
        self._live: dict[Task, None] = {}

    def spawn(self, coroutine: Coroutine[Any, None, Any]) -> Task:
        task = Task(coroutine)
        self._live[task] = None
        self._ready.append(task)
        return task

    def settle(self, future: Future, value: object, error: BaseException | None = None) -> None:
        if not future.done:
            future.done, future.value, future.error = True, value, error
            self._ready.extend(future.waiters)

    def run(self, main: Task) -> None:
        """Run until main has ended, or every coroutine waits."""
        while self._ready and not main.done:
            task = self._ready.popleft()
            try:
                task.coroutine.send(None).waiters.append(task)
                continue
            except StopIteration as stop:
                self.settle(task, stop.value)
            except MemoryError:
                raise
            except BaseException as error:
                self.settle(task, None, error)
            del self._live[task]

    def abandon(self) -> None:
        """Unwind what earlier code has left waiting, now and not at some later collection."""
        for task in list(self._live):
            try:
                task.coroutine.close()
            except MemoryError:
                raise
            except BaseException:
                continue
        self._live.clear()
        self._ready.clear()

    async def gather(self, *calls: Awaitable[Any], return_exceptions: bool = False) -> list[Any]:
        for call in calls:
            if not isinstance(call, Awaitable):
                raise TypeError(
                    f"asyncio.gather takes calls without `await`, not {type(call).__name__}"
                )
        results: list[Any] = [None] * len(calls)
        whole = Future()
        left = len(calls)

        async def one(index: int) -> None:
            nonlocal left
            try:
                results[index] = await calls[index]
            except (MemoryError, GeneratorExit):
                raise
            except BaseException as error:
                if not return_exceptions:
                    self.settle(whole, None, error)
                results[index] = error
            left -= 1
            if not left:
                self.settle(whole, None)

        for index in range(len(calls)):
            self.spawn(one(index))
        if calls:
            await whole
        return results
