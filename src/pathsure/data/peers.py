"""What the peers of an overlay share, search for, and were found to be worth."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class PeerTexts:
    """One row for each shared file or each query. Queries without `times` are taken to be in order of time."""

    peers: pl.Series
    texts: pl.Series
    times: np.ndarray | None = None

    def sample(self, count: int, rng: np.random.Generator) -> PeerTexts:
        """`count` random texts of each peer, in random order."""
        import polars as pl

        rows = pl.DataFrame({"peer": self.peers, "text": self.texts})[rng.permutation(len(self.peers))]
        return PeerTexts(*rows.filter(pl.int_range(pl.len()).over("peer") < count))


@dataclass(frozen=True)
class PeerLabels:
    """Distinct peers, and whether each proved good for one node."""

    peers: pl.Series
    good: np.ndarray


def peer_names(names: pl.Series) -> pl.Series:
    """An accented letter may be stored as one character or as two, and macOS prefers two."""
    return names if names.str.len_bytes().sum() == names.str.len_chars().sum() else names.str.normalize("NFC")
