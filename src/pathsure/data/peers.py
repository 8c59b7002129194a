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


@dataclass(frozen=True)
class PeerLabels:
    """Distinct peers, and whether each proved good for one node."""

    peers: pl.Series
    good: np.ndarray
