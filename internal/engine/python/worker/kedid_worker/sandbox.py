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


def limit(kind: int, soft: int, hard: int | None = None) -> tuple[int, tuple[int, int]]:
    """Return the arguments of setrlimit, for no more than the daemon itself was given."""
    limits = (soft, soft if hard is None else hard)
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        limits = (min(limits[0], ceiling), min(limits[1], ceiling))
    return kind, limits


def _readable(folder: int) -> bytes:
    """Return the Landlock rule that lets all under an open folder be read."""
    return struct.pack("=Qi", _READ_FILE | _READ_DIR, folder)


def _refuse_all() -> bytes:
    """Return the attributes of a Landlock ruleset that governs all that this kernel can."""
    abi = linux.landlock("create_ruleset", 0, 0, 1)
    file_rights = {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)
    tcp = 0b11 if abi >= 4 else 0
    signals_and_abstract_sockets = 0b11 if abi >= 6 else 0
    return struct.pack("QQQ", (1 << file_rights) - 1, tcp, signals_and_abstract_sockets)


class Sandbox:
    """Lets a process read Python's libraries and one folder, compute, and talk to the daemon.

    It is made in the zygote, which takes on at once whatever its children can inherit.
    """

    def __init__(self, seccomp: bytes) -> None:
        self._filter = linux.Filter(seccomp)
        self._libraries = [
            _readable(os.open(path, os.O_RDONLY))
            for path in (*sys.path, *zoneinfo.TZPATH)
            if os.path.isdir(path)
        ]
        self._null = os.open(os.devnull, os.O_RDWR)
        self._open_max = os.sysconf("SC_OPEN_MAX")
        self._limits = [
            limit(resource.RLIMIT_CORE, 1),  # unlike 0, this also stops a dump into a pipe
            limit(resource.RLIMIT_FSIZE, 0),
            limit(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES),
        ]
        try:
            self._attributes = _refuse_all()
            linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
            # Root stays root, or it could not reach a Python in its own home, but has no powers.
            linux.drop_capabilities()
        except OSError as error:
            raise SandboxError(error.strerror) from error

    def enter(self, root: int) -> None:
        """Confine this process, for good, to the folder open as root."""
        os.fchdir(root)
        # If memory runs out all the same, the kernel should pick a worker over the daemon.
        with contextlib.suppress(OSError):
            os.write(os.open(b"/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        for standard in range(3):
            os.dup2(self._null, standard)

        ruleset = linux.landlock("create_ruleset", self._attributes, len(self._attributes))
        for rule in (_readable(root), *self._libraries):
            linux.landlock("add_rule", ruleset, _PATH_BENEATH, rule)
        linux.landlock("restrict_self", ruleset)
        os.closerange(DESCRIPTOR + 1, self._open_max)

        for kind, values in self._limits:
            resource.setrlimit(kind, values)
        linux.seccomp(self._filter)
