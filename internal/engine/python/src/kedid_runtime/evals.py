"""The rows of an eval's dataset, and the scores of its metric."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from kedid_runtime.failures import RefusalError


def rows(dataset: object) -> Iterator[object]:
    """Yield, for each row in turn, its value, what is expected, and whether anything is."""
    if isinstance(dataset, str | bytes) or not isinstance(dataset, Iterable):
        raise RefusalError("program", f"a dataset must hold rows, not be {type(dataset).__name__}")
    for row in dataset.items() if isinstance(dataset, Mapping) else dataset:
        match row:
            case tuple((value, None)):
                yield from (value, None, False)
            case tuple((value, dict() as expected)):
                yield from (value, expected, True)
            case tuple((tuple() as value, expected)) if not isinstance(expected, list | tuple):
                yield from (value, expected, True)
            case _:
                yield from (row, None, False)


def score(result: object) -> list[object]:
    feedback = None
    if isinstance(result, tuple) and len(result) == 2:
        result, feedback = result
    if not isinstance(result, numbers.Real | Decimal) or not math.isfinite(result):
        wanted = "a bool, a finite number or (score, feedback)"
        raise RefusalError("program", f"a metric must return {wanted}, not {type(result).__name__}")
    return [float(result), "" if feedback is None else str(feedback)]
