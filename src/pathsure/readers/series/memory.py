"""Values and events that are already in memory."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from pathsure.errors import PathsureError, UsageError
from pathsure.readers.series.tallies import pair_kind
from pathsure.readers.times import BadCell, DateOrder, Times, find_zone, parse_times, times_from_numbers
from pathsure.readers.times.zones import to_utc

_MANY_KEYS = 50


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def as_numbers(data: Any, what: str) -> np.ndarray:
    try:
        numbers = np.asarray(data if hasattr(data, "__array__") else list(data), dtype=float)
    except (TypeError, ValueError):
        raise PathsureError(f"the {what} must be a list of numbers") from None
    if numbers.ndim != 1:
        raise PathsureError(f"the {what} must be one list of numbers, and have the shape {numbers.shape}")
    return numbers


def as_histogram(tally: Mapping[Any, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """Values map to their counts; names, and numbers that only name things, map to their values."""
    numbers = as_numbers(tally.values(), "values")
    if not all(isinstance(key, Real) for key in tally):
        return numbers, None
    keys = as_numbers(tally, "values")
    kind = pair_kind(keys, numbers)
    if kind is None and len(keys) >= _MANY_KEYS and np.ptp(keys) == len(keys) - 1:
        raise UsageError(
            "the keys may be values or may only number things: give list(data.values()), "
            "or for a histogram list(data) with counts=list(data.values())"
        )
    return (numbers, None) if kind == "list" else (keys, numbers)


def as_times(data: Any, timezone: str | None, date_order: DateOrder | None) -> Times:
    """Numbers, dates as text, `datetime`s or `datetime64`s."""
    cells = np.asarray(data)
    try:
        if cells.dtype.kind == "M":
            seconds = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            zoned = getattr(getattr(data, "dtype", None), "time_zone", None) is not None
            times = Times(seconds if zoned else to_utc(seconds, find_zone(timezone)), True)
        elif cells.dtype.kind in "OU" and cells.ndim == 1:
            times = parse_times(list(map(str, cells.tolist())), timezone, date_order)
        else:
            numbers = as_numbers(cells, "times")
            times = Times(numbers, False) if not len(numbers) or abs(numbers[0]) < 1e7 else times_from_numbers(numbers)
    except BadCell as bad:
        raise PathsureError(f"the time at position {bad.row}: {bad.cause}") from None
    if not np.isfinite(times.seconds.sum()):
        raise PathsureError(f"the time at position {np.isfinite(times.seconds).argmin()} is missing or infinite")
    return times
