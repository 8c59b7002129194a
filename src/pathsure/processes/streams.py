"""Event times with bursts in known places."""

import numpy as np


def bursty_stream(
    events: int, bursts: int, length: int, ratio: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Poisson times at rate 1, with `bursts` runs of `length` gaps at rate `ratio`; and each run's start and end.

    The runs fall at random in the middle halves of equal stretches of the stream, so that none touches another.
    """
    gaps = rng.standard_exponential(events)
    room = events // max(bursts, 1)
    firsts = room * np.arange(bursts) + ((room - length) * rng.uniform(0.25, 0.75, bursts)).astype(np.int64)
    gaps[firsts[:, None] + 1 + np.arange(length)] /= ratio
    times = np.cumsum(gaps)
    return times, times[np.stack([firsts, firsts + length], axis=1)]
