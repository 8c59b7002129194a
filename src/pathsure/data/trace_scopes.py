"""Private addresses belong to the source that saw them: 192.168.1.1 is another router in every home."""

from dataclasses import replace

import numpy as np

from pathsure.data.addresses import is_private
from pathsure.data.traces import Traces

# Sources that reach this many of the same private targets, and few others, lie in one private network.
_SHARED_TARGETS = 20


def scoped(traces: Traces) -> Traces:
    """A source's own address stays shared, and so does one that several sources aim at."""
    if len(traces.sources) < 2 or traces.kind == "bgp":
        return traces
    private = np.array([*map(is_private, traces.names), False])
    if not private.any():
        return traces
    width = len(traces.names)
    base = traces.source.astype(np.int64) * width
    aimed_at = np.unique((base + traces.target)[private[traces.target]]) % width
    shared = np.flatnonzero(np.bincount(aimed_at) > 1)
    if len(shared) >= _SHARED_TARGETS and 2 * np.isin(traces.target[traces.reached], shared).sum() > len(traces):
        return traces.noting("The sources reach the same private targets, so they share one private network.")
    private[shared] = private[traces.origin] = False

    rows, ends = np.flatnonzero(private[traces.node]), np.flatnonzero(private[traces.target])
    row_keys = np.repeat(base, np.diff(np.searchsorted(rows, traces.offsets))) + traces.node[rows]
    target_keys = base[ends] + traces.target[ends]
    keys = np.union1d(row_keys, target_keys)
    node, target = traces.node.copy(), traces.target.copy()
    node[rows] = width + np.searchsorted(keys, row_keys)
    target[ends] = width + np.searchsorted(keys, target_keys)
    own = [f"{traces.names[key % width]}@{traces.sources[key // width]}" for key in keys.tolist()]
    return replace(traces, names=traces.names + own, node=node, target=target)
