"""Rows of many paths, taken a block at a time and brought together by path in little more than their own memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class RowsByPath:
    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._counts: list[NDArray[np.intp]] = []  # of each path's rows, in each block
        # A bytearray grows in place, where joining arrays would need the memory twice.
        self._columns: list[tuple[bytearray, np.dtype]] = []
        self._grouped, self._last = True, 0

    def add(self, codes: NDArray[np.integer], names: Sequence[str], columns: Sequence[np.ndarray]) -> None:
        """`codes` gives each row's index into `names`."""
        numbers = [self.names.setdefault(name, len(self.names)) for name in names]
        codes = np.array(numbers, np.int16 if len(self.names) < 1 << 15 else np.int32)[codes]  # int16 sorts by radix
        order = np.argsort(codes, kind="stable") if np.any(codes[1:] < codes[:-1]) else slice(None)
        self._columns = self._columns or [(bytearray(), column.dtype) for column in columns]
        for (held, _), column in zip(self._columns, columns, strict=True):
            held += np.ascontiguousarray(column[order]).data.cast("B")
        self._counts.append(np.bincount(codes))
        self._grouped, self._last = self._grouped and min(numbers) >= self._last, max(numbers)

    def finish(self) -> tuple[list[int], list[np.ndarray]]:
        """Where each path's rows begin and the last ends, and the columns, with each path's rows in their order."""
        totals = np.zeros(len(self.names), np.intp)
        for counts in self._counts:
            totals[: len(counts)] += counts
        bounds = np.concatenate([[0], np.cumsum(totals)])
        columns = []
        while self._columns:
            column = np.frombuffer(*self._columns.pop(0))
            columns.append(column if self._grouped else self._regrouped(column, bounds))
        return bounds.tolist(), columns

    def _regrouped(self, column: np.ndarray, bounds: NDArray[np.intp]) -> np.ndarray:
        regrouped, free, first = np.empty_like(column), bounds.copy(), 0
        for counts in self._counts:
            ends = np.cumsum(counts)
            places = np.arange(ends[-1]) + np.repeat(free[: len(counts)] - (ends - counts), counts)
            regrouped[places] = column[first : first + len(places)]
            free[: len(counts)] += counts
            first += len(places)
        return regrouped
