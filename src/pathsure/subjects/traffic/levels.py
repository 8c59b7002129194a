"""Each flow's usual level from loads alone.

Mean loads give far fewer equations than there are flows, but the covariance of their changes gives many more, and a
flow that changes more is larger. This finds the most probable levels given both, and gravity as the prior.
"""

import numpy as np
from scipy.linalg import solve

from pathsure.stats.variance_components import evidence
from pathsure.subjects.traffic.system import System

MOST_FLOWS = 1700  # each step solves for twice this many unknowns
POWER = 0.7  # a flow's standard deviation goes as its level to this power
TAIL = 1.5  # Student's degrees of freedom for changes: they are mostly small, with rare spikes

_GRAVITY_SCATTER = 0.5  # of a typical flow's log level about gravity
_MIRROR = 0.4  # correlation of that scatter with the opposite flow's
_VARIANCE_SCATTER = 0.35  # of a flow's log standard deviation about the power law
_MOST_SAMPLES = 100  # beyond this, the power law's faults outweigh chance
_ROUNDS = 20


def usual_levels(
    system: System, loads: np.ndarray, changes: np.ndarray, gravity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Levels that give the independent `loads`, and the variance of each flow's changes."""
    basis, flows = system.basis, len(gravity)
    level_precision, excess_precision = _prior_precisions(system, gravity)
    samples = min(_MOST_SAMPLES, len(changes) / 4)
    start = np.log(gravity)
    unit = np.log(np.median(changes**2, axis=0).sum() / (basis**2 @ gravity ** (2 * POWER)).sum() + 1e-12) / 2
    levels, excess = start.copy(), np.zeros(flows)
    scale = loads + 1e-3 * loads.mean()
    for _ in range(_ROUNDS):
        variances = np.exp(2 * (unit + POWER * levels + excess))
        white, seen, surprise = evidence(basis, changes, variances, tail=TAIL)
        slope = samples * seen * surprise
        information = 2 * samples * (white.T @ white) ** 2 * np.outer(variances, variances)
        jacobian = 300 * basis * np.exp(levels) / scale[:, None]
        misfit = 300 * (loads - basis @ np.exp(levels)) / scale
        curvature = np.block(
            [
                [jacobian.T @ jacobian + level_precision + POWER**2 * information, POWER * information],
                [POWER * information, information + excess_precision],
            ]
        )
        gradient = [
            jacobian.T @ misfit + POWER * slope - level_precision @ (levels - start),
            slope - excess_precision @ excess,
        ]
        step = 0.6 * solve(curvature, np.concatenate(gradient), assume_a="pos", check_finite=False).clip(-1, 1)
        levels, excess = levels + step[:flows], excess + step[flows:]
    return np.exp(levels), variances


def _prior_precisions(system: System, gravity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of log levels about gravity, and of log standard deviations about the power law."""
    alike = np.eye(len(gravity))
    shared = system.sides @ system.sides.T
    hops = system.routing.sum(axis=0)
    trends = 0.01 * np.outer(hops - hops.mean(), hops - hops.mean()) + 0.1 * shared
    if system.ends is not None:
        sources, targets = system.ends
        local = sources == targets
        alike = alike + _MIRROR * ((sources[:, None] == targets) & (targets[:, None] == sources) & ~local)
        trends += 0.2 * np.outer(local, local)
    scatter = _GRAVITY_SCATTER * ((gravity / gravity.mean()) ** -0.2).clip(max=2) * (2 if system.ends is None else 1)
    excess = _VARIANCE_SCATTER**2 * np.eye(len(gravity)) + 0.2 * shared + 10
    return np.linalg.inv(alike * np.outer(scatter, scatter) + trends), np.linalg.inv(excess)
