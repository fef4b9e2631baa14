"""Readies the zygote's heap to be shared."""

import contextlib
import ctypes
import sys
from pathlib import Path

from kedid_worker import linux

# The size classes of Python's allocator, and those for which the C library keeps lists.
_OBJECT_SIZES = range(512, 0, -16)
_RAW_SIZES = range(1032, 8, -16)
_PAGE = 4096
# Another allocator may never give neighbouring blocks.
_MAX_BYTES = 1 << 20
# A little less than the objects of a zygote that has imported Pydantic.
_RESERVED_BYTES = 13 << 20

_pins: list[bytes] = []


def reserve() -> None:
    """Take the allocator's arenas all at once, or libraries would lie between them.

    Only what is in one piece can be put in huge pages. An object in each keeps it from being freed.
    """
    size = _OBJECT_SIZES[0]
    objects = [bytes(size - sys.getsizeof(b"")) for _ in range(_RESERVED_BYTES // size)]
    _pins.extend(objects[::1024])


def fill_holes() -> None:
    """Use up, for good, the free blocks that lie among live ones.

    A worker that was given such a block would copy its whole page. Now its objects lie together.
    """
    for name, sizes in (("PyMem_RawMalloc", _RAW_SIZES), ("PyObject_Malloc", _OBJECT_SIZES)):
        allocate = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)((name, ctypes.pythonapi))
        for size in sizes:
            start = last = 0
            for _ in range(_MAX_BYTES // size):
                block = allocate(size)
                if not 0 < block - last <= size + 16:
                    start = block
                if (last := block) - start >= 2 * _PAGE:
                    break


def use_huge_pages() -> None:
    """Have the kernel, if it can, put the heap in pages that make a fork and an exit cheap.

    A worker that writes to one still copies only an ordinary page of it.
    """
    for mapping in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, access, _, _, inode, *_ = mapping.split()
        if access == b"rw-p" and inode == b"0":
            with contextlib.suppress(OSError):
                linux.use_huge_pages(*(int(address, 16) for address in addresses.split(b"-")))
    # A huge page of a worker's own would be charged to nobody once partly unmapped.
    linux.prctl(linux.PR_SET_THP_DISABLE, 1)
