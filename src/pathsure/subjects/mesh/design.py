"""Path values as sums of independent sources of variation, and what stays unknown after measuring some."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pathsure.subjects.mesh.algebra import dense_row, gram, nonzero, row_variances

if TYPE_CHECKING:
    from pathsure.data.routing import Crossings

# A path whose unknown variance is below this share of its whole variance is known already.
KNOWN = 1e-9


@dataclass(frozen=True, eq=False)
class Design:
    """Paths are ``rows · root · z`` for independent standard z. A vector `root` holds links' standard deviations."""

    rows: Crossings
    total: Callable[[np.ndarray], np.ndarray]  # rows @ vector
    root: np.ndarray
    noise: np.ndarray  # variance of each path's measurement
    wanted: Crossings | None = None  # the paths to be predicted, where they are not those that can be measured

    def both_ways(self, back: np.ndarray) -> Design:
        """Measuring round trips; `back` is each path's way back."""

        def total(values: np.ndarray) -> np.ndarray:
            one_way = self.total(values)
            return one_way + one_way[back]

        return Design(self.rows + self.rows[back], total, self.root, self.noise, self.rows)

    def loadings(self, link_weights: np.ndarray) -> np.ndarray:
        """How weighted sums of links, one a row, depend on z."""
        return link_weights * self.root if self.root.ndim == 1 else link_weights @ self.root

    def path(self, index: int) -> np.ndarray:
        return self.loadings(dense_row(self.rows, index))

    def along(self, direction: np.ndarray) -> np.ndarray:
        """Every path's loading on one direction of z."""
        return self.total(self.root * direction if self.root.ndim == 1 else self.root @ direction)

    def forms(self, square: np.ndarray) -> np.ndarray:
        """loading · square · loading for every path."""
        if self.root.ndim == 1:
            return row_variances(self.rows, square * self.root * self.root[:, None])
        return row_variances(self.rows, self.root @ square @ self.root.T)

    @cached_property
    def variances(self) -> np.ndarray:
        if self.root.ndim == 2:
            return row_variances(self.rows, self.root @ self.root.T)
        return self.rows**2 @ self.root**2

    @cached_property
    def gram(self) -> np.ndarray:
        return self.loadings(self.loadings(gram(self.rows if self.wanted is None else self.wanted)).T)

    @cached_property
    def singular_vectors(self) -> np.ndarray:
        """Columns that turn a path's loading into its row of the left singular vectors, largest value first."""
        values, vectors = np.linalg.eigh(
            self.gram if self.wanted is None else self.loadings(self.loadings(gram(self.rows)).T)
        )
        kept = np.flatnonzero(nonzero(values))[::-1]
        return vectors[:, kept] / np.sqrt(values[kept])


class Knowledge:
    """The covariance of z given the paths measured so far: the identity less `basis′ · basis`."""

    def __init__(self, design: Design, measured: Iterable[int] = ()) -> None:
        self.design = design
        self.count = 0
        self._basis = np.empty((16, design.root.shape[-1]))
        for path in measured:
            self.measure(path)

    @property
    def basis(self) -> np.ndarray:
        return self._basis[: self.count]

    def unknown(self, loading: np.ndarray) -> np.ndarray:
        return loading - (self.basis @ loading) @ self.basis

    def measure(self, path: int) -> np.ndarray:
        """Add a path, and return the direction that it reveals: zero if it was known already."""
        loading, noise = self.design.path(path), self.design.noise[path]
        direction = self.unknown(loading)
        if noise == 0:
            direction = self.unknown(direction)  # Gram-Schmidt stays orthogonal only if done twice
        variance = direction @ loading + noise
        direction = direction / np.sqrt(variance) if variance > KNOWN * (loading @ loading) else 0 * direction
        if self.count == len(self._basis):
            self._basis = np.concatenate([self._basis, np.empty_like(self._basis)])
        self._basis[self.count] = direction
        self.count += 1
        return direction
