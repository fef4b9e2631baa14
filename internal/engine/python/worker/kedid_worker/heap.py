"""Readies the zygote's heap to be shared."""

import ctypes

# The size classes of Python's allocator, and those for which the C library keeps lists.
_OBJECT_SIZES = range(512, 0, -16)
_RAW_SIZES = range(1032, 8, -16)
_PAGE = 4096
# Another allocator may never give neighbouring blocks.
_MAX_BYTES = 1 << 20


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
