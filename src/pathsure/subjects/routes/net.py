"""A small neural network that gives log odds for any number of steps ahead.

Its one hidden layer turns a row of features into coefficients for a few curves over the steps. So
every step learns from the others, and one pass serves them all.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from pathsure.subjects.routes.arrays import Flags
from pathsure.threads import in_threads

Singles = NDArray[np.float32]

BATCH = 256
HIDDEN = 24
LEARNING_RATE = 0.01
MOST_UPDATES = 1200


@dataclass(frozen=True)
class Cases:
    """Log odds for row `n`, step `h` and outcome `k` are `offset[n, h, k] + curves[n, h] @ coefficients[n, :, k]`."""

    features: Singles
    curves: Singles
    offset: Singles

    def take(self, rows: NDArray[np.int64]) -> "Cases":
        return Cases(self.features[rows], self.curves[rows], self.offset[rows])

    @classmethod
    def joined(cls, parts: "list[Cases]") -> "Cases":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__annotations__))


def step_curves(rows: int, steps: NDArray[np.int64], *others: NDArray[np.floating]) -> Singles:
    """A level and a trend in the log of the step, then any curves that differ from row to row."""
    curves = [np.broadcast_to(curve, (rows, len(steps))) for curve in (np.ones(1), np.log(steps) - 0.7, *others)]
    return np.stack(curves, axis=2, dtype=np.float32)


class Net:
    """Fitted by Adam to `outcomes`, where they are `known`. `penalty` pulls the result towards the offset.

    It reads only the first `width` features.
    """

    def __init__(
        self,
        cases: Cases,
        outcomes: Flags,
        known: Flags,
        rng: np.random.Generator,
        penalty: float,
        updates: int,
        width: int,
    ) -> None:
        features = cases.features[:, :width]
        self.centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.spread = np.maximum(features.std(axis=0, dtype=np.float64), 0.15).astype(np.float32)
        self.range = features.min(axis=0), features.max(axis=0)
        self.outputs = cases.curves.shape[2], outcomes.shape[2]
        self.inner = (rng.normal(size=(width + 1, HIDDEN)) / np.sqrt(width)).astype(np.float32)
        self.outer = np.zeros((width + 1 + HIDDEN, np.prod(self.outputs)), np.float32)
        inputs = self._inputs(features)
        weights = (self.inner, self.outer)
        drift, scale = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
        for update in range(1, updates + 1):
            batch = rng.integers(len(inputs), size=BATCH)
            curves = cases.curves[batch]
            layer, odds = self._forward(inputs[batch], curves)
            error = (expit(odds + cases.offset[batch]) - outcomes[batch]) * known[batch] / BATCH
            outer_error = (curves.transpose(0, 2, 1) @ error).reshape(BATCH, -1)
            inner_error = (outer_error @ self.outer[width + 1 :].T) * (layer[:, width + 1 :] > 0)
            slopes = (layer[:, : width + 1].T @ inner_error, layer.T @ outer_error)
            rate = LEARNING_RATE * min(update / 20, 1 - update / (updates + 1))
            for weight, slope, mean, square in zip(weights, slopes, drift, scale, strict=True):
                slope[1:] += penalty * weight[1:]
                mean += 0.1 * (slope - mean)
                square += max(0.01, 1 / update) * (slope * slope - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-8)
                weight[np.abs(weight) < 1e-12] = 0  # subnormal numbers are very slow to multiply

    def _inputs(self, features: Singles) -> Singles:
        inputs = np.ones((len(features), len(self.centre) + 1), np.float32)
        inputs[:, 1:] = (np.clip(features[:, : len(self.centre)], *self.range) - self.centre) / self.spread
        return inputs

    def _forward(self, inputs: Singles, curves: Singles) -> tuple[Singles, Singles]:
        layer = np.hstack([inputs, np.maximum(inputs @ self.inner, 0)])
        return layer, curves @ (layer @ self.outer).reshape(len(inputs), *self.outputs)

    def chances(self, cases: Cases) -> NDArray[np.float64]:
        """By row, step and outcome."""
        return expit((self._forward(self._inputs(cases.features), cases.curves)[1] + cases.offset).astype(np.float64))


class Committee:
    """The mean of a few nets. With few `distinct` cases to learn from, they stay close to the offset.

    One net is not shown the last `doubtful` features, so that the mean leans on them less.
    """

    def __init__(
        self, cases: Cases, outcomes: Flags, known: Flags, distinct: int, doubtful: int, rng: np.random.Generator
    ) -> None:
        width = cases.features.shape[1]
        updates = min(MOST_UPDATES, 150 + distinct // 20)
        self.nets = [
            Net(cases, outcomes, known, rng, penalty + 30 / max(distinct, 1), updates, shown)
            for penalty, shown in ((3e-4, width), (6e-4, width), (1e-3, width - doubtful))
        ]

    def chances(self, cases: Cases) -> NDArray[np.float64]:
        return np.mean(in_threads(lambda net: net.chances(cases), self.nets), axis=0)
