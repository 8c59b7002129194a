"""A last correction of forecasts, from how they fared at past origins.

It has only a handful of coefficients. Paths share links and fail together, so thousands of cases
may hold just a few events, and anything more supple learns those events by heart.
"""

from collections.abc import Sequence

import numpy as np

from pathsure.subjects.routes.arrays import Flags, Floats, expit

EDGE = 0.004  # keeps log odds finite
STEADINESS = 60.0  # how firmly the correction is held to changing nothing, in cases


def terms(chances: Floats, *others: np.ndarray) -> Floats:
    """By path and step: the log odds, a constant, a trend over the steps, their product, and any `others`."""
    odds = np.log((chances + EDGE) / (1 - chances + EDGE))
    trend = np.log(np.arange(1, chances.shape[1] + 1)) - 0.7
    return np.stack(np.broadcast_arrays(odds, np.ones(1), trend, trend * odds / 4, *others), axis=-1)


def calibrated(now: Floats, past: Sequence[tuple[Floats, Flags]]) -> Floats:
    """The chances for the terms `now`, by logistic regression on `past` rows of terms and their outcomes."""
    width = now.shape[-1]
    rows = np.concatenate([np.empty((0, width)), *(part[0] for part in past)])
    outcomes = np.concatenate([np.empty(0), *(part[1] for part in past)])
    unchanged = np.eye(width)[0]
    coefficients = unchanged.copy()
    for _ in range(25):
        fitted = expit(rows @ coefficients)
        slope = rows.T @ (fitted - outcomes) + STEADINESS * (coefficients - unchanged)
        curvature = (rows.T * (fitted * (1 - fitted))) @ rows + STEADINESS * np.eye(width)
        move = np.linalg.solve(curvature, slope)
        coefficients -= move * min(1, 0.3 / max(np.abs(move).max(), 1e-12))
    return np.asarray(expit(now @ coefficients))


def tempered(chances: Floats, snapshots: int) -> Floats:
    """Log odds shrunk as if two more snapshots had said nothing, as in Laplace's rule of succession.

    Past origins flatter: the nets learnt from them, and they may hold no hub's outage.
    """
    power = snapshots / (snapshots + 2)
    return np.asarray(chances**power / (chances**power + (1 - chances) ** power))
