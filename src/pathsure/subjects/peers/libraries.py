"""Who shares what, as sparse matrices over one vocabulary."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from pathsure.data.names import positions
from pathsure.data.peers import PeerTexts
from pathsure.subjects.peers.tokens import token_table


@dataclass(frozen=True)
class Libraries:
    """The files of every peer. Peers and tokens are sorted, so the order of the input does not matter."""

    peers: pl.Series
    tokens: pl.Series
    names: sparse.csr_array
    """Distinct file name by token."""
    holdings: sparse.csr_array
    """Peer by distinct file name."""

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Peer by token: whether any of the peer's files holds the token."""
        return self.holdings @ self.names

    def of(self, rows: np.ndarray) -> "Libraries":
        """The libraries of some of the peers, over the same vocabulary."""
        holdings = self.holdings[rows]
        held = np.unique(holdings.indices)
        return replace(self, peers=self.peers.gather(rows), names=self.names[held], holdings=holdings[:, held])

    def encode(self, queries: pl.Series) -> sparse.csr_array:
        """Query by token. A query with a token that nobody shares gets an empty row, since nobody answers it."""
        table = token_table(queries)
        rows, columns = table["row"].to_numpy(), positions(table["token"], self.tokens)
        answerable = ~np.isin(rows, rows[columns < 0])
        return incidence(rows[answerable], columns[answerable], (len(queries), len(self.tokens)))


def index_files(files: PeerTexts, other_peers: pl.Series | None = None) -> Libraries:
    """Index the shared files. Those of `other_peers` who share nothing get empty libraries."""
    peers = files.peers if other_peers is None else pl.concat([files.peers, other_peers])
    peers = peers.unique().sort()
    distinct = files.texts.unique().sort()
    table = token_table(distinct)
    tokens = table["token"].unique().sort()
    names = incidence(table["row"].to_numpy(), positions(table["token"], tokens), (len(distinct), len(tokens)))
    holdings = incidence(positions(files.peers, peers), positions(files.texts, distinct), (len(peers), len(distinct)))
    return Libraries(peers, tokens, names, holdings)


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A Boolean matrix that is true at the given cells, which may repeat."""
    cells = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array((np.ones(len(rows), bool), cells), shape=shape)


def lists(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The row starts and columns of a matrix, as the kernels take them. Unsigned columns index faster."""
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False).view(np.uint32)
