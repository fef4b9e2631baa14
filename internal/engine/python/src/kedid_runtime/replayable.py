"""Makes the clock and randomness those of the run, so that a replay repeats them."""

import ctypes
import gc
import hashlib
import itertools
import os
import random
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from kedid_runtime.link import link

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_type_modified = ctypes.pythonapi.PyType_Modified
_blocks = itertools.count()
_seed = 0
_installed = False


def install() -> None:
    """Do this in the zygote, so that all workers share the pages that it changes."""
    global _installed  # noqa: PLW0603
    _installed = True
    _replace_randomness()
    _replace_clock()


def start(seed: int) -> None:
    global _seed, _blocks
    _seed, _blocks = seed, itertools.count()
    if _installed:
        random.seed(seed)


def _urandom(size: int) -> bytes:
    if size < 0:
        raise ValueError("negative argument not allowed")
    return hashlib.shake_128(f"{_seed}/{next(_blocks)}".encode()).digest(size)


def _replace_randomness() -> None:
    original = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original(self, int.from_bytes(_urandom(32)) if a is None else a, version)

    vars(os)["urandom"] = vars(random)["_urandom"] = _urandom
    setattr(random.Random, "seed", seed)  # noqa: B010
    vars(random)["seed"] = vars(random)["_inst"].seed


def _seconds() -> float:
    return link.now / 1e6


def _now(cls: type[datetime], tz: tzinfo | None = None) -> datetime:
    moment = (_EPOCH + timedelta(microseconds=link.now)).astimezone(tz)
    return cls.combine(moment.date(), moment.time(), tz)


def _at_present(convert: Callable[[float], object]) -> Callable[[float | None], object]:
    def converted(seconds: float | None = None) -> object:
        return convert(_seconds() if seconds is None else seconds)

    return converted


def _replace_clock() -> None:
    strftime, asctime = time.strftime, time.asctime
    vars(time).update(
        {name: _at_present(getattr(time, name)) for name in ("gmtime", "localtime", "ctime")},
        time=_seconds,
        time_ns=lambda: link.now * 1000,
        strftime=lambda form, moment=None: strftime(form, moment or time.localtime()),
        asctime=lambda moment=None: asctime(moment or time.localtime()),
    )
    _set_class_method(date, "today", lambda cls: cls.fromtimestamp(_seconds()))
    _set_class_method(datetime, "now", _now)
    _set_class_method(datetime, "utcnow", lambda cls: _now(cls, UTC).replace(tzinfo=None))


def _set_class_method(cls: type, name: str, function: Callable[..., object]) -> None:
    """Change a built-in class. A subclass in its place would fail Pydantic's checks of type."""
    gc.get_referents(vars(cls))[0][name] = classmethod(function)
    _type_modified(ctypes.py_object(cls))
