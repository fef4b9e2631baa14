"""The process from which workers are forked. It is given descriptors, never a run's data."""

import contextlib
import gc
import importlib
import os
import select
import shutil
import signal
import socket
import struct
import sys

from kedid_worker import heap, linux, stdlib
from kedid_worker.channel import DESCRIPTOR, Channel
from kedid_worker.config import Config
from kedid_worker.worker import Birth, Worker

# The twins of request and event in zygote.go.
_REQUEST = struct.Struct(">qq")
_FORK, _KILL, _FORK_AHEAD = 1, 2, 3
_EVENT = struct.Struct(">qqqqq")
_FORKED, _EXITED = 1, 2


class Zygote:
    """Forks and kills on request.

    Only a parent can signal by pid safely: until it reaps a child, the pid is not reused.
    """

    def __init__(self) -> None:
        self._control = socket.socket(fileno=DESCRIPTOR)
        self._pids: dict[int, int] = {}
        self._ids: dict[int, int] = {}
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._inherited = linux.memory().anonymous if linux.RUNNING else 0

    def serve(self) -> Birth | None:
        """Return in each child, and in the zygote when the daemon is gone."""
        with contextlib.suppress(ConnectionError):
            while True:
                ready, _, _ = select.select([DESCRIPTOR, self._woken], [], [])
                if self._woken in ready:
                    os.read(self._woken, 4096)
                    self._reap()
                if DESCRIPTOR not in ready:
                    continue
                request, descriptors, _, _ = socket.recv_fds(self._control, _REQUEST.size, 2)
                if not request:
                    break
                kind, worker = _REQUEST.unpack(request)
                if kind in (_FORK, _FORK_AHEAD) and self._fork(worker, descriptors):
                    return Birth(descriptors[0], descriptors[1], kind == _FORK_AHEAD)
                if kind == _KILL and worker in self._pids:
                    os.kill(self._pids[worker], signal.SIGKILL)

        for pid in self._ids:
            os.kill(pid, signal.SIGKILL)
        for pid in self._ids:
            os.waitpid(pid, 0)
        return None

    def _fork(self, worker: int, descriptors: list[int]) -> bool:
        """Report whether this is now the child."""
        try:
            pid = os.fork()
        except OSError as error:
            pid = -(error.errno or 1)
        if pid == 0:
            signal.set_wakeup_fd(-1)
            for descriptor in (self._woken, self._wake, self._control.detach()):
                os.close(descriptor)
            return True
        if pid > 0:
            self._pids[worker], self._ids[pid] = pid, worker
        for descriptor in descriptors:
            os.close(descriptor)
        self._control.sendall(_EVENT.pack(_FORKED, worker, pid, 0, 0))
        return False

    def _reap(self) -> None:
        while self._ids:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if pid == 0:
                return
            if (worker := self._ids.pop(pid, None)) is None:
                continue  # started by an import
            del self._pids[worker]
            cpu = int((usage.ru_utime + usage.ru_stime) * 1e9)
            growth = usage.ru_maxrss * 1024 - self._inherited if linux.RUNNING else 0
            self._control.sendall(_EVENT.pack(_EXITED, worker, status, cpu, growth))


def _prepare(config: Config) -> Worker:
    module = importlib.import_module(config["main"])
    sandboxed = config["seccomp"] is not None
    if sandboxed:
        getattr(module, "before_sandbox", lambda: None)()
        stdlib.preload()
        gc.collect()
        heap.fill_holes()
    getattr(module, "warm", lambda: None)()
    worker = Worker(config, module.serve, getattr(module, "rehearse", lambda: None))
    sys.stdout.flush()
    if sandboxed:
        gc.collect()
    # Frozen objects are never scanned, so a collection in a child does not copy their pages.
    gc.freeze()
    if sandboxed:
        heap.fill_holes()
        heap.use_huge_pages()
    return worker


def main(config: Config) -> None:
    channel = Channel()
    try:
        worker = _prepare(config)
        channel.send(b"")
    except Exception as error:
        channel.fail(error)
    else:
        if birth := Zygote().serve():
            worker.run(birth)
            return
    # The daemon may have been killed, and so cannot be relied on for this.
    shutil.rmtree(config["folder"], ignore_errors=True)
    os._exit(0)
