"""The Linux system calls that the standard library lacks."""

import ctypes
import functools
import os
import resource
import signal
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

RUNNING = sys.platform == "linux"

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
PR_SET_THP_DISABLE = 41

# These numbers are the same on every architecture.
_LANDLOCK = {"create_ruleset": 444, "add_rule": 445, "restrict_self": 446}

_MADV_COLLAPSE = 25

# A pointer takes a number or bytes. A function ignores the words that it does not need.
_WORDS = 5
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * _WORDS, use_errno=True)


@functools.cache
def _libc(function: str) -> Callable[..., int]:
    return _PROTOTYPE((function, ctypes.CDLL(None)))


def _call(name: str, function: str, *args: int | bytes) -> int:
    result = _libc(function)(*args, *[0] * (_WORDS - len(args)))
    if result < 0:
        errno = ctypes.get_errno()
        raise OSError(errno, f"{name}: {os.strerror(errno)}")
    return result


def prctl(option: int, first: int, second: int | bytes = 0) -> None:
    _call(f"prctl {option}", "prctl", option, first, second)


def landlock(operation: str, *args: int | bytes) -> int:
    return _call(f"landlock_{operation}", "syscall", _LANDLOCK[operation], *args)


class Filter:
    """A BPF program, in the form that the kernel takes."""

    def __init__(self, program: bytes) -> None:
        instruction_size = 8
        self._code = ctypes.create_string_buffer(program)
        self.header = struct.pack(
            "HP", len(program) // instruction_size, ctypes.addressof(self._code)
        )


def seccomp(program: Filter) -> None:
    mode_filter = 2
    prctl(PR_SET_SECCOMP, mode_filter, program.header)


def drop_capabilities() -> None:
    version_3 = 0x20080522
    _call("capset", "capset", struct.pack("Ii", version_3, 0), bytes(24))


def use_huge_pages(start: int, end: int) -> None:
    _call("madvise", "madvise", start, end - start, _MADV_COLLAPSE)


def die_with(parent: int) -> None:
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


class Memory(NamedTuple):
    mapped: int
    anonymous: int  # what a child has resident from the start


def memory() -> Memory:
    """Measure this process, in bytes. getrusage would count the daemon's peak from before exec."""
    mapped, resident, of_files, *_ = map(int, Path("/proc/self/statm").read_bytes().split())
    return Memory(mapped * resource.getpagesize(), (resident - of_files) * resource.getpagesize())
