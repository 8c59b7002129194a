"""All the peers that learning may look at, labelled or not."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from pathsure.subjects.peers.candidates import Candidates


class Pool:
    """A peer-by-token matrix, with what is derived from it once for any number of nodes."""

    def __init__(self, matrix: sparse.csr_array, find_candidates: Callable[[], Candidates]) -> None:
        self.matrix = matrix
        self._find_candidates = find_candidates

    @cached_property
    def candidates(self) -> Candidates:
        return self._find_candidates()

    @cached_property
    def holders(self) -> sparse.csr_array:
        """Token by peer."""
        return self.matrix.T.tocsr()

    def patterns(self, columns: np.ndarray | tuple) -> np.ndarray:
        """Each peer's answers as one integer, whose bit k is the answer about `columns[k]`."""
        patterns = np.zeros(self.matrix.shape[0], np.int64)
        starts, holders = self.holders.indptr, self.holders.indices
        for bit, column in enumerate(columns):
            patterns[holders[starts[column] : starts[column + 1]].astype(np.intp)] |= 1 << bit
        return patterns
