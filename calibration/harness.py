"""Scoring intervals against a known truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pathsure import Estimate


@dataclass(frozen=True)
class Row:
    quantity: str
    case: str
    measured: str
    target: str = ""
    met: bool | None = None

    def cells(self) -> dict[str, str]:
        target = self.target + {None: "", True: ": met", False: ": **missed**"}[self.met]
        return {"quantity": self.quantity, "case": self.case, "measured": self.measured, "target": target}


def coverage(estimates: Sequence[Estimate | None], truth: float | Sequence[float]) -> float:
    """The share of intervals that hold the truth. An absent estimate counts as a miss."""
    truths = np.broadcast_to(truth, len(estimates))
    return float(np.mean([e is not None and e.covers(t) for e, t in zip(estimates, truths, strict=True)]))


def width_ratio(estimates: Sequence[Estimate], confidence: float = 0.95) -> float:
    """The median width over the ideal, which is the central range of the estimates themselves."""
    low, high = np.quantile([e.value for e in estimates], [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(np.median([e.width for e in estimates]) / (high - low))


def coverage_row(
    quantity: str,
    case: str,
    estimates: Sequence[Estimate | None],
    truth: float | Sequence[float],
    at_least: float | None = None,
) -> Row:
    covered = coverage(estimates, truth)
    measured = f"covers {covered:.1%} of {len(estimates):,}"
    if at_least is None:
        return Row(quantity, case, measured)
    return Row(quantity, case, measured, f"≥ {at_least:.0%}", covered >= at_least)
