"""Grouping and hashing of whole arrays."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def groups(keys: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """A group number for each key, and the size of each group."""
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return group, sizes


def totals(group: Ints, values: np.ndarray, size: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.asarray(np.bincount(group, values, size), np.float64)


def best_in_group(group: Ints, scores: NDArray[np.number]) -> Ints:
    """The row with the highest score in each group (the first, in a tie), in order of group."""
    top = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(top, group, scores.astype(np.float64))
    rows = np.flatnonzero(scores == top[group])
    return rows[np.unique(group[rows], return_index=True)[1]]


def scramble(numbers: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Well-mixed 64-bit hashes (the SplitMix64 finaliser), so that sums of them rarely collide."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


class Tally:
    """Total weight by key."""

    def __init__(self, keys: Ints, weights: Floats) -> None:
        distinct, group = np.unique(keys, return_inverse=True)
        self.keys = np.append(distinct, np.iinfo(np.int64).max)
        self.totals = np.append(np.bincount(group, weights), 0.0)

    def __getitem__(self, keys: Ints) -> Floats:
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys[places] == keys, self.totals[places], 0.0)
