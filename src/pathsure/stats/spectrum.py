"""The variance of a correlated series' sum, from the power in its slowest cosine waves.

That variance is the spectrum at frequency zero, which no wave shows. So the waves weigh a family of spectra (flat,
short memory of every length, long memory), and each spectrum is carried on to zero. The result is Student's
distribution averaged over the family: narrow where the spectrum is plainly flat, wide where it is still rising.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

BLOCKS = 1024
MOST_WAVES = 256

_CORNERS = 2.0 ** np.arange(0, 9.5, 0.5)  # the wave at which short memory has lost half its power
_MEMORIES = (0.1, 0.2, 0.3, 0.4)  # d of fractional noise; the Hurst exponent is d + 1/2
_HEIGHTS = 2.0 ** np.array([*range(-1, 11), 12, 14])  # power of the memory over the flat floor
_PRIOR_FLAT, _PRIOR_SHORT, _PRIOR_LONG = 0.25, 0.6, 0.15
# Long memory too faint to be told from none would only widen every interval, so it gets little of the prior.
_LONG_HEIGHT_ODDS = np.where(_HEIGHTS >= 16, 20.0, 1.0)
_TRIAL_MULTIPLES = np.geomspace(0.6, 12, 14)


@dataclass(frozen=True)
class SumVariance:
    """`cautious` is what a normal interval must use to allow for how little is known of `likeliest`."""

    likeliest: float
    cautious: float


def even_starts(size: int, most_blocks: int = BLOCKS) -> np.ndarray:
    blocks = min(size, most_blocks)
    return np.arange(blocks) * size // blocks


def centred_sums(series: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each block's sum, less what the overall mean would give it."""
    sums = np.add.reduceat(series, starts, dtype=float)
    return sums - (np.append(starts[1:], len(series)) - starts) * (sums.sum() / len(series))


def sum_variance(series: np.ndarray, confidence: float) -> SumVariance:
    """It works in the order of the series, so it holds for periodic samples, Poisson samples and trains alike."""
    sums = centred_sums(series, even_starts(len(series)))
    waves = min(MOST_WAVES, len(sums) // 2)
    powers = 2 * _cosine_transform(sums, waves) ** 2
    if not waves or powers.max() < 1e-18:
        return SumVariance(0.0, 0.0)
    inverse_shapes, log_prior = _family(waves)
    variances = inverse_shapes @ powers / waves
    log_weights = log_prior - waves / 2 * np.log(variances)
    weights = np.exp(log_weights - log_weights.max())
    plausible = weights > 1e-3 * (1 - confidence)
    variances, weights = variances[plausible], weights[plausible] / weights[plausible].sum()
    likeliest = math.exp(weights @ np.log(variances))
    level = (1 + confidence) / 2
    trials = stdtrit(waves, level) * math.sqrt(likeliest) * _TRIAL_MULTIPLES
    levels = _student(waves, trials[:, None] / np.sqrt(variances)) @ weights
    reach = math.exp(np.interp(-math.log(1 - level), -np.log(np.maximum(1 - levels, 1e-15)), np.log(trials)))
    return SumVariance(likeliest, (reach / float(ndtri(level))) ** 2)


def _cosine_transform(values: np.ndarray, waves: int) -> np.ndarray:
    turn = np.exp(-0.5j * np.pi * np.arange(1, waves + 1) / len(values))
    return (np.fft.rfft(values, 2 * len(values))[1 : waves + 1] * turn).real


def _student(freedom: int, points: np.ndarray) -> np.ndarray:
    return np.interp(points, *_student_table(freedom))


@cache
def _student_table(freedom: int) -> tuple[np.ndarray, np.ndarray]:
    points = np.append(0, np.geomspace(0.01, 1e4, 1500))
    return points, stdtr(freedom, points)


@cache
def _family(waves: int) -> tuple[np.ndarray, np.ndarray]:
    """One over each spectrum, scaled so that the sum's variance is 1, and its log prior times its normaliser."""
    wave = np.arange(1, waves + 1)
    memories = []  # (power at each wave, variance of the sum, prior of each height)
    for corner in _CORNERS:
        whole = 1 + math.expm1(-math.pi * corner) / (math.pi * corner)
        share = _PRIOR_SHORT * corner**0.5 / (_CORNERS**0.5).sum()
        memories.append((1 / (1 + (wave / corner) ** 2), whole, np.full(len(_HEIGHTS), share / len(_HEIGHTS))))
    for d in _MEMORIES:
        whole = math.gamma(1 - 2 * d) * math.sin(math.pi * d) / (math.pi * d * (1 + 2 * d)) * math.pi ** (2 * d)
        share = _PRIOR_LONG / len(_MEMORIES)
        memories.append((wave ** (-2 * d), whole, share * _LONG_HEIGHT_ODDS / _LONG_HEIGHT_ODDS.sum()))
    shapes = np.array(
        [np.ones(waves), *((1 + h * power) / (1 + h * whole) for power, whole, _ in memories for h in _HEIGHTS)]
    )
    prior = np.concatenate([[_PRIOR_FLAT], *(priors for *_, priors in memories)])
    return 1 / shapes, np.log(prior) - np.log(shapes).sum(axis=1) / 2
