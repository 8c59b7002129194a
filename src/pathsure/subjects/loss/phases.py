"""Gamma loss and clear periods as a Markov chain of exponential phases.

A gamma period of shape n + f (0 < f ≤ 1) is exactly n exponential stages and one more whose mean is scaled by a
Beta(f, 1 − f) draw. Binning that draw leaves a finite chain, so a hidden semi-Markov model becomes a hidden Markov
model in continuous time, in which periods that fall between two probes are still accounted for.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.special import betainc

STEPS_AN_OCTAVE = 4  # gaps are rounded to a ladder of this ratio, by at most 9%

_BIN_EDGES = np.array([0, 4e-4, 2e-3, 8e-3, 0.03, 0.1, 0.25, 0.5, 0.75, 1])
_OCTAVES_BELOW, _OCTAVES_ABOVE = 8, 24


@dataclass(frozen=True)
class Gaps:
    """The gap before each probe but the first, as a rung of the ladder `shortest · 2^(rung / STEPS_AN_OCTAVE)`."""

    shortest: float
    rungs: np.ndarray

    @classmethod
    def between(cls, time: np.ndarray) -> "Gaps":
        gaps = np.diff(time)
        usual = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        octaves = np.log2(np.clip(gaps / usual, 2.0**-_OCTAVES_BELOW, 2.0**_OCTAVES_ABOVE))
        rungs = np.round(octaves * STEPS_AN_OCTAVE).astype(np.int64)
        return cls(usual * 2 ** (rungs.min() / STEPS_AN_OCTAVE), rungs - rungs.min())


@dataclass(frozen=True)
class Chain:
    """The first `clear_phases` states are clear and the rest lossy."""

    generator: np.ndarray
    steady: np.ndarray
    clear_phases: int

    @classmethod
    def of(cls, loss_shape: float, loss_scale: float, clear_shape: float, clear_scale: float) -> "Chain":
        (clear_entry, clear), (loss_entry, loss) = _period(clear_shape, clear_scale), _period(loss_shape, loss_scale)
        generator = np.block(
            [[clear, np.outer(-clear.sum(axis=1), loss_entry)], [np.outer(-loss.sum(axis=1), clear_entry), loss]]
        )
        stays = np.concatenate([np.linalg.solve(-clear.T, clear_entry), np.linalg.solve(-loss.T, loss_entry)])
        return cls(generator, stays / stays.sum(), len(clear))

    def transitions(self, gaps: Gaps) -> np.ndarray:
        """For each rung, the chance of each phase after that gap, given the phase before it."""
        lowest = gaps.shortest * 2 ** (np.arange(min(STEPS_AN_OCTAVE, gaps.rungs.max() + 1)) / STEPS_AN_OCTAVE)
        octaves = [np.maximum(expm(self.generator * lowest[:, None, None]), 0)]
        for _ in range(gaps.rungs.max() // STEPS_AN_OCTAVE):
            doubled = octaves[-1] @ octaves[-1]
            octaves.append(doubled / doubled.sum(axis=2, keepdims=True))
        return np.concatenate(octaves)


def _period(shape: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The chance of starting in each phase, and the rates between phases."""
    stages = math.ceil(shape) - 1
    part = min(max(shape - stages, 1e-6), 1 - 1e-6)
    chances = np.diff(betainc(part, 1 - part, _BIN_EDGES))
    means = part * np.diff(betainc(part + 1, 1 - part, _BIN_EDGES)) / chances
    rates = 1 / (scale * np.concatenate([np.maximum(means, 1e-5), np.ones(stages)]))
    within, bins = np.diag(-rates), len(chances)
    if stages:
        within[:bins, bins] = rates[:bins]
        stage = np.arange(bins, bins + stages - 1)
        within[stage, stage + 1] = rates[stage]
    return np.concatenate([chances, np.zeros(stages)]), within
