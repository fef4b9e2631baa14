"""Frames to and from the daemon. frame.go describes the format."""

import contextlib
import os
import threading
import traceback

# The zygote's socket to the daemon, which in a worker is replaced by the worker's own.
DESCRIPTOR = 3

_FAILURE = 1 << 31
_MAX_FAILURE = 1024


class Channel:
    """A worker's only link to the daemon."""

    def __init__(self) -> None:
        self._reader = open(DESCRIPTOR, "rb", closefd=False)  # noqa: SIM115
        self._sending = threading.Lock()

    def send(self, frame: bytes) -> None:
        # A length that the header cannot hold is over any limit, and must read as such.
        self._write(min(len(frame), _FAILURE - 1), frame)

    def receive(self) -> bytes:
        """Wait for a frame. Raises EOFError once the daemon is done with this worker."""
        return self._read(int.from_bytes(self._read(4)))

    def fail(self, error: BaseException) -> None:
        """Tell the daemon why this process is about to end, if it still listens."""
        text = f"{type(error).__name__}: {error}"
        for frame, line in list(traceback.walk_tb(error.__traceback__))[-1:]:
            text += f" ({frame.f_code.co_filename}:{line})"
        data = text.encode(errors="replace")[:_MAX_FAILURE]
        with contextlib.suppress(OSError):
            self._write(_FAILURE | len(data), data)

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _write(self, header: int, data: bytes) -> None:
        rest = memoryview(header.to_bytes(4) + data)
        with self._sending:
            while rest:
                rest = rest[os.write(DESCRIPTOR, rest) :]
