"""Snapshots of a changing network, with the later truth held back."""

import os
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from pathsure.api.snapshot_files import write_series
from pathsure.errors import UsageError, require_count, require_within
from pathsure.output import whole_file
from pathsure.processes.simulation import Simulation
from pathsure.processes.snapshots import changing_network, garbled, once_best_paths, true_labels
from pathsure.readers.source import Location

MOST_NODE_STEPS, MOST_SEARCHED_NODES = 5_000_000, 2_000_000_000


def snapshots(
    *,
    nodes: int = 500,
    steps: int = 12,
    paths: int = 1000,
    horizon: int = 5,
    churn: float = 0.04,
    garble: float = 0.5,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """`steps` snapshots, and paths that were each optimal in one of them. `garble` is the share of mutated mentions.

    The folder `out` gets the snapshots, paths.txt, and truth.json with `names` (each spelling's true names) and
    `optimal` (for each path, at each of the next `horizon` steps). `data` holds the same, and the ungarbled series.
    """
    require_count("nodes", nodes, 10, 200_000)
    require_count("steps", steps, 1, 1000)
    require_count("paths", paths, 1, 100_000)
    require_count("horizon", horizon, 1, 60)
    require_count("seed", seed, 0)
    require_within(churn=(churn, 0, 0.5), garble=(garble, 0, 1))
    if nodes * steps > MOST_NODE_STEPS or nodes * paths * (horizon + 2) > MOST_SEARCHED_NODES:
        raise UsageError("that is too large to simulate; give fewer nodes, steps or paths")
    rng = np.random.default_rng(seed)
    whole = changing_network(nodes, steps + horizon, churn, rng)
    true_series = whole.part(0, steps)
    true_paths = once_best_paths(true_series, paths, rng)
    now, *later = (true_labels(whole, true_paths, step) for step in range(steps - 1, steps + horizon))
    series, spelt = garbled(true_series, true_paths, garble, rng)
    names: dict[str, list[str]] = {}
    mentions = [
        np.concatenate([s.sources, s.targets, p.nodes]) for s, p in ((series, spelt), (true_series, true_paths))
    ]
    for spelling, node in np.unique(np.stack(mentions, axis=1), axis=0).tolist():
        names.setdefault(series.names[spelling], []).append(whole.names[node])
    optimal = np.array(later).T
    if out is not None:
        write_series(out, series, spelt)
        with whole_file(Path(out, "truth.json")) as stream:
            held = {"schema": 1, "names": names, "optimal_now": now.tolist(), "optimal": optimal.tolist()}
            stream.write(msgspec.json.encode(held))
    truth = {
        "nodes": len(np.unique(mentions[1])),
        "spellings": len(names),
        "optimal_now": float(now.mean()),
        **{f"optimal_at_step_{step}": float(labels.mean()) for step, labels in enumerate(later, 1)},
    }
    rows = [[series.names[node] for node in spelt[path]] for path in range(len(spelt))]
    data = SimpleNamespace(
        snapshots=series, paths=rows, names=names, optimal_now=now, optimal=optimal, true=true_series
    )
    return Simulation(model="snapshots", truth=truth, data=data, out=None if out is None else os.fspath(out))
