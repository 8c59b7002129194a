"""The classical estimates: gravity, and Zhang, Roughan, Duffield and Greenberg's tomogravity."""

import numpy as np
from scipy.sparse import csr_array

from pathsure.subjects.traffic.system import TINY, System

_ROUNDS = 40  # real flows are not gravity, and fitting on only chases the difference


def gravity(system: System, loads: np.ndarray) -> np.ndarray:
    """Each flow as a factor of its source times a factor of its target.

    The factors give each node's totals in and out where the loads determine those, and else fit the loads best.
    Flows that are not all the pairs of some nodes are taken to be equal.
    """
    if system.ends is None:
        return np.outer(loads.sum(axis=1) / system.routing.sum(), np.ones(system.routing.shape[1]))
    recipe = np.linalg.lstsq(system.routing.T, system.sides)[0]
    if np.allclose(system.routing.T @ recipe, system.sides, atol=1e-6):
        return System(system.sides.T).fit_proportionally(
            np.ones((len(loads), len(system.sides))), (loads @ recipe).clip(0), 10
        )
    routing, crossings = csr_array(system.routing), system.routing.sum(axis=0)[:, None]
    flows = np.outer(np.ones(len(crossings)), loads.sum(axis=1) / crossings.sum() + TINY)
    sides = [(end, csr_array(side.T)) for end, side in zip(system.ends, np.hsplit(system.sides, 2), strict=True)]
    for _ in range(_ROUNDS):
        for end, side in sides:  # expectation-maximisation for Poisson loads
            claimed = flows * (routing.T @ (loads.T / (routing @ flows + TINY)))
            flows *= ((side @ claimed + TINY) / (side @ (flows * crossings) + TINY))[end]
    return flows.T


def tomogravity(system: System, loads: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The weighted least-squares step from `start` to the loads, then proportional fitting in place of negatives."""
    step, _, _ = system.share_out(loads[:, system.independent] - start @ system.basis.T, start + TINY)
    return system.fit_proportionally(np.maximum(start + step, 1e-3 * start), loads)
