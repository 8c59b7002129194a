"""One power law fitted to a sample."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pathsure.data.values import Values
from pathsure.errors import PathsureError
from pathsure.subjects.tails.scan import SMALLEST_TAIL, law_share, scan
from pathsure.subjects.tails.zeta import scaled_zeta

# From here up, whole numbers lie so close together that the two laws give the same fit.
_DENSE = 1000
# True power laws stay under this distance times the root of the tail size in all but one sample in thousands.
_PLAINLY_WRONG = 2.0


@dataclass(frozen=True, eq=False)
class Law:
    """A sample, and the power law of its values from index `start` up. `pinned` means that xmin was given."""

    values: np.ndarray
    logs: np.ndarray
    counts: np.ndarray
    start: int
    alpha: float
    distance: float
    discrete: bool
    inset: float
    pinned: bool

    @property
    def xmin(self) -> float:
        return float(self.values[self.start])

    @property
    def tail_size(self) -> int:
        return int(self.counts[self.start :].sum())

    def share_at_least(self, values: np.ndarray) -> np.ndarray:
        """P(X >= x) within the tail."""
        norm = scaled_zeta(self.alpha, self.xmin)[0] if self.discrete else 0.0
        return np.array([law_share(self.alpha, x, math.log(x / self.xmin), norm)[0] for x in values.tolist()])

    def standard_error(self) -> float:
        """Of alpha if xmin were known: from the curvature of the log-likelihood."""
        if not self.discrete:
            return (self.alpha - 1) / math.sqrt(self.tail_size)
        step = 1e-4 * (self.alpha - 1)
        below, above = (scaled_zeta(self.alpha + side, self.xmin) for side in (-step, step))
        information = (below[1] / below[0] - above[1] / above[0]) / (2 * step)
        return 1 / math.sqrt(information * self.tail_size)


def fit_law(sample: Values, discrete: bool | None = None, xmin: float | None = None) -> Law:
    """The best power law. Unless `discrete` says, it is discrete for whole numbers whose tail starts low."""
    values = sample.values
    if len(values) < 2:
        raise PathsureError(f"every positive value is {values[0]:g}, so there is no tail to fit")
    whole = all(np.array_equal(part, np.floor(part)) for part in (values[:100], values))
    if discrete and not whole:
        example = values[values != np.floor(values)][0]
        raise PathsureError(f"the discrete law needs whole numbers, and {example:g} is not one")
    if discrete is not None or not whole:
        return _fit(sample, bool(discrete), xmin)
    if xmin is not None:
        return _fit(sample, xmin < _DENSE and not _rounded(values), xmin)
    smooth = _fit(sample, False, None)
    if _rounded(values):
        return smooth
    exact = _fit(sample, True, None)
    # In a vast sample the least distance can belong to a start that its own millions of values refute.
    refuted = exact.distance * math.sqrt(exact.tail_size) > _PLAINLY_WRONG
    return smooth if smooth.xmin >= _DENSE and (exact.xmin >= _DENSE or refuted) else exact


def _rounded(values: np.ndarray) -> bool:
    """Whether whole numbers are all multiples of something, as amounts rounded to tens are."""
    return math.gcd(*map(int, values[:_DENSE])) > 1


def _fit(sample: Values, discrete: bool, xmin: float | None) -> Law:
    values, counts = sample.values, sample.counts
    # Without ties this is the textbook distance. With them it is Clauset, Shalizi and Newman's, which takes one
    # observation at a time and so stops one short of the foot of each step: their published fits depend on it.
    inset = float(not discrete and sample.size > len(values))
    if xmin is not None:
        xmin = float(math.ceil(xmin)) if discrete else xmin
        first = np.searchsorted(values, xmin)
        values, counts = values[first:], counts[first:]
        if not len(values) or values[0] != xmin:
            values, counts = np.append(xmin, values), np.append(0, counts)
    logs = np.log(values)
    start, alpha, distance = scan(values, logs, counts, discrete, inset, 0.0, len(values) if xmin is None else 0)
    if start < 0:
        where = "" if xmin is None else f" from {xmin:g} up"
        raise PathsureError(f"a tail needs {SMALLEST_TAIL} values that are not all equal, and there is none{where}")
    return Law(values, logs, counts, start, alpha, distance, discrete, inset, xmin is not None)
