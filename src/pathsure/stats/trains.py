"""Trains: stretches of probing with pauses between them."""

import numpy as np

from pathsure.data.probes import Probes

PAUSE_IN_GAPS = 25  # a Poisson stream has a gap of this many median gaps once in 30 million


def train_starts(probes: Probes) -> np.ndarray:
    """The index of the first probe of each train. Unbroken probing is one train."""
    gaps = np.diff(probes.time)
    if not len(gaps):
        return np.zeros(len(probes), dtype=np.intp)
    if probes.clock == "order" and probes.run is not None:
        pauses = np.diff(probes.run) != 0
    else:
        pauses = gaps > PAUSE_IN_GAPS * np.partition(gaps, len(gaps) // 2)[len(gaps) // 2]
    return np.concatenate([[0], np.flatnonzero(pauses) + 1])
