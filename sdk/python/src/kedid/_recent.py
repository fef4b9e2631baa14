"""A set that forgets."""

from collections import OrderedDict
from typing import TypeVar

_T = TypeVar("_T")

# The daemon does not send a closed request again, so only one that was on its way at the time needs
# recognising. This is more than the greatest capacity of a host.
_REMEMBERED = 1 << 14


class Recent(OrderedDict[_T, None]):
    def add(self, key: _T) -> None:
        self[key] = None
        if len(self) > _REMEMBERED:
            self.popitem(last=False)
