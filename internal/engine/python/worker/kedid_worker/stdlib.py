"""Readies the standard library for use inside the sandbox."""

import contextlib
import importlib
import mimetypes

# Imported once here, these cost a worker neither time nor memory.
_COMMON = """
    base64 calendar collections copy csv dataclasses datetime decimal enum fractions functools
    hashlib heapq hmac html itertools json logging math operator pathlib pprint random re secrets
    statistics string textwrap time typing unicodedata urllib.parse uuid zoneinfo _strptime
"""

# These link to system libraries, which a worker cannot open. A build of Python may lack any.
_LINKED = "_bz2 _hashlib _lzma _sqlite3 _ssl _uuid _zstd binascii pyexpat zlib"


def preload() -> None:
    for name in _COMMON.split():
        importlib.import_module(name)
    for name in _LINKED.split():
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    # It would find the system's tables, and fail to read them.
    mimetypes.knownfiles.clear()
