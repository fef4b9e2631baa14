"""Frames, and the greenlets that they are for.

Each operation runs in a greenlet, which is suspended while Go answers a callback. Go may meanwhile
start or resume any other operation. Only the hub waits on the channel, so an operation that
exhausts its stack cannot do so half way through a frame.
"""

import asyncio
import contextlib
import contextvars
import json
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped, unused-ignore]

Message = dict[str, Any]

_MAX_IDLE = 4
_MAX_PRINTED = 8 << 10
# A program that prints more lines than this has them sent in blocks.
_PROMPT_LINES = 1000

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class Channel(Protocol):
    def send(self, frame: bytes) -> None: ...
    def receive(self) -> bytes: ...


class BetweenOperationsError(RuntimeError):
    """A finalizer ran while Go was not listening."""


class Link:
    """The one connection of this process."""

    _channel: Channel
    _hub: greenlet

    def __init__(self) -> None:
        self.turn = 0  # the operation that Go is waiting on
        self.now = 0  # the run's clock, in microseconds
        self.released: list[int] = []  # the loans that Python has finished with
        self._thread = 0
        self._context = contextvars.copy_context()
        # Held from sending a frame until the next arrives, which keeps the program's threads out.
        self._lock = threading.Lock()
        self._waiting: dict[int, greenlet] = {}
        self._idle: list[greenlet] = []
        self._printed: list[str] = []
        self._printed_size = 0
        self._lines = 0

    def serve(self, channel: Channel, perform: Callable[[Message], Message]) -> None:
        """Run operations until the channel raises EOFError."""
        self._channel, self._hub, self._thread = channel, getcurrent(), threading.get_ident()

        def work() -> None:
            reply: Message | None = None
            while True:
                reply = perform(self._hub.switch(reply))
                if len(self._idle) == _MAX_IDLE:
                    self._idle.pop()
                self._idle.append(getcurrent())

        def hire() -> greenlet:
            runner = greenlet(work)
            # What a prelude sets, such as decimal's precision, holds for the whole run.
            runner.gr_context = self._context
            runner.switch()
            return runner

        if not self._idle:
            self._idle.append(hire())
        message = self._receive()
        while True:
            if "op" in message:
                runner = self._idle.pop() if self._idle else hire()
            else:
                runner = self._waiting.pop(message["id"])
            frame = runner.switch(message)
            with self._lock:
                message = self._exchange(frame)

    def in_thread(self) -> bool:
        """Report whether the caller is in a thread that the program started."""
        return threading.get_ident() != self._thread

    def ask(self, frame: Message) -> Message:
        """Send a callback, and return Go's answer."""
        if self.in_thread():
            return self._ask_from_thread(frame)
        if getcurrent() is self._hub:
            raise BetweenOperationsError("Kedi cannot be reached from this finalizer")
        with _event_loop_hidden():
            self._waiting[self.turn] = getcurrent()
            answer: Message = self._hub.switch(frame)
        return answer

    def _ask_from_thread(self, frame: Message) -> Message:
        with self._lock:
            turn = self.turn
            answer = self._exchange(frame)
            if "op" in answer or self.turn != turn:
                # Go has moved on to another task, whose greenlet this thread cannot enter.
                self._exchange({"op": "stranded"})
        return answer

    def print(self, text: str, *, promptly: bool) -> None:
        """Queue output. It is sent before the next frame at the latest."""
        self._printed.append(text)
        self._printed_size += len(text)
        self._lines += promptly
        due = (promptly and self._lines <= _PROMPT_LINES) or self._printed_size >= _MAX_PRINTED
        if due and getcurrent() is not self._hub and self._lock.acquire(blocking=False):
            try:
                self._send_printed()
            finally:
                self._lock.release()

    def _send_printed(self) -> None:
        printed, self._printed, self._printed_size = self._printed, [], 0
        if text := "".join(printed):
            self._send({"op": "print", "args": [{"k": "str", "s": text}]})

    def _exchange(self, frame: Message) -> Message:
        if self._printed:
            self._send_printed()
        if self.released:
            frame["released"], self.released = self.released, []
        self._send(frame)
        return self._receive()

    def _send(self, frame: Message) -> None:
        self._channel.send(_encode(frame).encode(errors="replace"))

    def _receive(self) -> Message:
        message: Message = _decode(self._channel.receive().decode())[0]
        self.turn, self.now = message["id"], message.get("now", 0)
        return message


@contextlib.contextmanager
def _event_loop_hidden() -> Iterator[None]:
    """Put away what asyncio keeps per thread, as another greenlet may run a loop of its own."""
    loop = asyncio._get_running_loop()
    if loop is None:
        yield
        return
    task, hooks = asyncio.current_task(loop), sys.get_asyncgen_hooks()
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    sys.set_asyncgen_hooks(None, None)
    try:
        yield
    finally:
        sys.set_asyncgen_hooks(*hooks)
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)


link = Link()
