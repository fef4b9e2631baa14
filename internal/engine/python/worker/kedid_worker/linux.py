"""The Linux system calls that the standard library lacks."""

import ctypes
import os
import resource
import signal
import struct
import sys
from pathlib import Path
from typing import NamedTuple

RUNNING = sys.platform == "linux"

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
PR_SET_THP_DISABLE = 41

# These numbers are the same on every architecture.
_LANDLOCK = {"create_ruleset": 444, "add_rule": 445, "restrict_self": 446}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, function: str, *args: int | bytes) -> int:
    words = (ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        errno = ctypes.get_errno()
        raise OSError(errno, f"{name}: {os.strerror(errno)}")
    return result


def prctl(option: int, first: int, second: int | bytes = 0) -> None:
    _call(f"prctl {option}", "prctl", option, first, second, 0, 0)


def landlock(operation: str, *args: int | bytes) -> int:
    return _call(f"landlock_{operation}", "syscall", _LANDLOCK[operation], *args)


def seccomp(program: bytes) -> None:
    mode_filter, instruction_size = 2, 8
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // instruction_size, ctypes.addressof(code))
    prctl(PR_SET_SECCOMP, mode_filter, header)


def drop_capabilities() -> None:
    version_3 = 0x20080522
    _call("capset", "capset", struct.pack("Ii", version_3, 0), bytes(24))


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
