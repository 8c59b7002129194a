"""When a simulated prober sends."""

import numpy as np

from pathsure.errors import UsageError, require_choice

SCHEDULES = ("poisson", "periodic", "trains")


def probe_times(
    count: int, rate: float, schedule: str, rng: np.random.Generator, *, train: int = 20, pause_s: float = 60.0
) -> np.ndarray:
    """`count` times at `rate` a second; for `trains`, that rate holds within each `train` of probes."""
    require_choice("schedule", schedule, SCHEDULES)
    if count < 1 or not 0 < rate < np.inf or train < 1:
        raise UsageError("the number of probes, their rate and the length of a train must be positive")
    if schedule == "poisson":
        return np.cumsum(rng.exponential(1 / rate, count))
    index = np.arange(count)
    return index / rate + (index // train * pause_s if schedule == "trains" else 0.0)
