"""Lists of names of unequal length, held as one array of numbers and the offsets at which each list begins."""

from collections.abc import Iterable
from typing import Any

import numpy as np


class Numbering(dict[str, int]):
    """Numbers names as they are first looked up."""

    def __missing__(self, name: str) -> int:
        self[name] = number = len(self)
        return number

    def of(self, names: Iterable[str]) -> np.ndarray:
        """The names' numbers, and then -1, so that position -1 stays -1."""
        return np.array([*map(self.__getitem__, names), -1], np.int32)


def offsets_of(lengths: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranks_within(offsets: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on, afresh from each offset."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
