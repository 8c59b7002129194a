"""Values and events that are already in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pathsure.errors import PathsureError
from pathsure.readers.times import BadCell, DateOrder, Times, find_zone, parse_times, times_from_numbers
from pathsure.readers.times.zones import to_utc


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
    """Numbers map to their counts; names map to their values."""
    if all(isinstance(key, str) for key in tally):
        return as_numbers(tally.values(), "values"), None
    return as_numbers(tally, "values"), as_numbers(tally.values(), "counts")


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
