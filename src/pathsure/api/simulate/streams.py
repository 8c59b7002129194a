"""Simulated bursts."""

import numpy as np
import polars as pl

from pathsure.api.simulate.tails import MOST_VALUES, deliver_numbers
from pathsure.api.simulate.writing import deliver
from pathsure.data.graph import Graph
from pathsure.errors import require_within
from pathsure.processes.simulation import Simulation
from pathsure.processes.streams import BURST_LENGTH, bursty_groups, bursty_stream
from pathsure.readers.source import Location

_NEW_YEAR, _YEAR = 1_704_067_200, 366 * 86400


def bursts(
    *,
    events: int = 5000,
    bursts: int = 3,
    length: int = 100,
    ratio: float = 4.0,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """Event times at rate 1, with `bursts` runs of `length` events at `ratio` times that rate."""
    require_within(events=(events, 3, MOST_VALUES), bursts=(bursts, 0, events // 3), ratio=(ratio, 1, 1e6))
    require_within(length=(length, 1, (events - 1) // bursts - 1 if bursts else MOST_VALUES))
    times, spans = bursty_stream(events, bursts, length if bursts else 0, ratio, np.random.default_rng(seed))
    truth = {"ratio": ratio, "bursts": [{"start": start, "end": end} for start, end in spans.tolist()]}
    return deliver_numbers("bursts", truth, times, out)


def growth(
    *,
    groups: int = 10,
    size: int = 40,
    links: int = 5000,
    bursting: int = 2,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """A year of timed links within `groups` of `size` nodes. The first `bursting` groups burst for 18 days."""
    require_within(
        groups=(groups, 2, 10**5), size=(size, 5, 1000), links=(links, 2, MOST_VALUES), bursting=(bursting, 0, groups)
    )
    sources, targets, shares, starts = bursty_groups(groups, size, links, bursting, np.random.default_rng(seed))
    times = np.floor(_NEW_YEAR + _YEAR * shares)
    planted = [
        {
            "first_node": size * group,
            "last_node": size * (group + 1) - 1,
            "start": start,
            "end": start + BURST_LENGTH * _YEAR,
        }
        for group, start in enumerate((_NEW_YEAR + _YEAR * starts).tolist())
    ]
    rows = pl.DataFrame({"source": sources, "target": targets, "time": times.astype(np.int64)})
    graph = Graph.from_links(sources, targets, groups * size, times=times)
    return deliver(
        "growth",
        {"groups": groups, "bursts": planted},
        graph,
        out,
        lambda stream: stream.write(rows.write_csv().encode()),
    )
