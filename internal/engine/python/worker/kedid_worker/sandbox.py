"""Confinement by the kernel. Nothing in Python is a boundary, since a program can reach ctypes."""

import contextlib
import os
import resource
import struct
import sys
import zoneinfo

from kedid_worker import linux
from kedid_worker.channel import DESCRIPTOR

_MAX_OPEN_FILES = 64

_READ_FILE, _READ_DIR = 1 << 2, 1 << 3
_PATH_BENEATH = 1


class SandboxError(Exception):
    """The sandbox cannot be built, or allows too much or too little. launch.go knows this name."""


def limit(kind: int, soft: int, hard: int | None = None) -> None:
    """Lower a resource limit, to no more than the daemon itself was given."""
    limits = (soft, soft if hard is None else hard)
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        limits = (min(limits[0], ceiling), min(limits[1], ceiling))
    resource.setrlimit(kind, limits)


def _refuse_all() -> bytes:
    """Return the attributes of a Landlock ruleset that governs all that this kernel can."""
    abi = linux.landlock("create_ruleset", 0, 0, 1)
    file_rights = {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)
    tcp = 0b11 if abi >= 4 else 0
    signals_and_abstract_sockets = 0b11 if abi >= 6 else 0
    return struct.pack("QQQ", (1 << file_rights) - 1, tcp, signals_and_abstract_sockets)


class Sandbox:
    """Lets a process read Python's libraries and one folder, compute, and talk to the daemon."""

    def __init__(self, seccomp: bytes) -> None:
        self._seccomp = seccomp
        self._libraries = [
            os.open(path, os.O_RDONLY)
            for path in (*sys.path, *zoneinfo.TZPATH)
            if os.path.isdir(path)
        ]
        try:
            self._attributes = _refuse_all()
            # Children inherit both. A huge page would be charged to nobody once partly unmapped.
            linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
            linux.prctl(linux.PR_SET_THP_DISABLE, 1)
        except OSError as error:
            raise SandboxError(error.strerror) from error

    def enter(self, root: int) -> None:
        """Confine this process, for good, to the folder open as root."""
        os.fchdir(root)
        # If memory runs out all the same, the kernel should pick a worker over the daemon.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
            score.write(b"1000")
        null = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(null, standard)

        ruleset = linux.landlock("create_ruleset", self._attributes, len(self._attributes), 0)
        for folder in (root, *self._libraries):
            rule = struct.pack("=Qi", _READ_FILE | _READ_DIR, folder)
            linux.landlock("add_rule", ruleset, _PATH_BENEATH, rule, 0)
        linux.landlock("restrict_self", ruleset, 0)
        os.closerange(DESCRIPTOR + 1, os.sysconf("SC_OPEN_MAX"))

        limit(resource.RLIMIT_CORE, 1)  # unlike 0, this also stops a dump into a pipe
        limit(resource.RLIMIT_FSIZE, 0)
        limit(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES)
        # Root stays root, or it could not reach a Python in its own home, but without its powers.
        linux.drop_capabilities()
        linux.seccomp(self._seccomp)
