"""What a child of the zygote does: take on its limits, then serve one run."""

import base64
import gc
import io
import os
import random
import resource
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kedid_worker import linux, selftest
from kedid_worker.channel import DESCRIPTOR, Channel
from kedid_worker.config import Config
from kedid_worker.sandbox import Sandbox, limit

# The twin of exitOutOfMemory in worker.go.
_OUT_OF_MEMORY = 86
# Taken before a main module can replace it.
_entropy = os.urandom


class Birth(NamedTuple):
    """What a child is given."""

    socket: int
    root: int  # its folder, open
    ahead: bool  # no run is waiting for it yet


class Worker:
    """Made once in the zygote, so that each child has little left to do."""

    def __init__(
        self, config: Config, serve: Callable[[Channel], object], rehearse: Callable[[], object]
    ) -> None:
        self._serve, self._rehearse = serve, rehearse
        self._zygote = os.getpid()
        self._channel = Channel()
        self._sandbox = None
        if config["seccomp"] is not None:
            os.environ.clear()
            # A service manager may signal every process at once. Only the daemon ends these.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._sandbox = Sandbox(base64.b64decode(config["seccomp"]))
            selftest.run(self._sandbox, Path(config["folder"]))
        elif isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        self._limits = []
        if cpu := config["cpu"]:
            # SIGXCPU tells the daemon which limit it was. SIGKILL follows for those who ignore it.
            self._limits.append(limit(resource.RLIMIT_CPU, cpu, cpu + 1))
        if config["memory"] and linux.RUNNING:
            self._limits.append(limit(resource.RLIMIT_AS, linux.memory().mapped + config["memory"]))

    def run(self, birth: Birth) -> None:
        """Return only if unconfined, so that atexit runs and open files are flushed."""
        os.dup2(birth.socket, DESCRIPTOR, inheritable=False)
        os.close(birth.socket)
        channel = self._channel
        try:
            self._confine(birth.root)
            gc.enable()
            channel.send(b"")
            if birth.ahead:
                self._rehearse()
            self._serve(channel)
        except EOFError:
            pass
        except MemoryError:
            os._exit(_OUT_OF_MEMORY)
        except BaseException as error:
            try:
                channel.fail(error)
            finally:
                os._exit(1)
        if self._sandbox:
            os._exit(0)

    def _confine(self, root: int) -> None:
        if linux.RUNNING:
            linux.die_with(self._zygote)
        for kind, values in self._limits:
            resource.setrlimit(kind, values)
        if self._sandbox:
            self._sandbox.enter(root)
            random.seed(int.from_bytes(_entropy(32)))  # as its fork handler would have
        else:
            os.close(root)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Only here can it have children.
            os.register_at_fork(after_in_child=_drop_channel)


def _drop_channel() -> None:
    """Keep a process that the program forks from holding the channel open past a crash."""
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, DESCRIPTOR, inheritable=False)
    os.close(null)
