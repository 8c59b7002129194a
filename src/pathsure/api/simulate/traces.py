"""A traceroute study with a known truth."""

from typing import IO, Any

import numpy as np
import polars as pl

from pathsure.api.simulate.writing import deliver
from pathsure.data.traces import Traces
from pathsure.errors import UsageError, require_count
from pathsure.output import refuse_overwriting
from pathsure.processes.campaign import largest_piece, run_campaign
from pathsure.processes.graphs import preferential_attachment
from pathsure.processes.simulation import Simulation
from pathsure.readers.graphs.load import load_graph
from pathsure.readers.source import Location
from pathsure.units import share

MOST_TRACES = 20_000_000


def campaign(
    graph: Any = None,
    *,
    sources: int | float | str = "10",
    targets: int | float | str = "5%",
    silent: float | str = "0",
    edge_targets: bool = False,
    seed: int = 0,
    input_format: str | None = None,
    out: Location | None = None,
) -> Simulation:
    """Trace shortest paths from random sources to random targets of `graph`, a file or an object.

    Links carry probes both ways, and the study keeps to the largest connected piece, whose size is the truth.
    `sources` and `targets` are counts, or shares such as "5%". Without a graph, one of 20,000 nodes is grown by
    preferential attachment. The result's `data` are the `Traces`.
    """
    refuse_overwriting(out, graph)
    require_count("--seed", seed, 0)
    rng = np.random.default_rng(seed)
    silent_share = share(silent, "--silent")
    if graph is None:
        network = preferential_attachment(20_000, 3, rng)
    else:
        network = largest_piece(load_graph(graph, undirected=True, input_format=input_format))
    if network.weights is not None and not (network.weights >= 0).all():
        raise UsageError("shortest paths need a weight of 0 or more on every link")
    source_count, target_count = (
        _count(sources, network.nodes, "--sources"),
        _count(targets, network.nodes, "--targets"),
    )
    if source_count * target_count > MOST_TRACES:
        raise UsageError(f"that is {source_count * target_count:,} traces; the limit is {MOST_TRACES:,}")
    shuffled = rng.permutation(network.nodes)
    rest = shuffled[source_count:]
    if edge_targets:
        degree = np.diff(network.offsets)
        rest = rest[degree[rest] == degree.min()]
    if not len(rest) or (target_count > len(rest) and (edge_targets or target_count != network.nodes)):
        raise UsageError(f"{source_count:,} sources leave {len(rest):,} nodes to aim at, not {target_count:,}")
    traces = run_campaign(network, shuffled[:source_count], rest[:target_count], rng, silent_share=silent_share)
    truth = {
        "nodes": network.nodes,
        "links": network.links - network.self_loops,
        "sources": source_count,
        "targets": len(rest[:target_count]),
        "traces": len(traces),
    }
    return deliver("campaign", truth, traces, out, lambda stream: write_paths(traces, stream))


def _count(amount: int | float | str, nodes: int, option: str) -> int:
    text = str(amount).strip()
    count = int(text) if text.isdecimal() else round(share(amount, option) * nodes)
    if count < 1:
        raise UsageError(f"{option} {amount} is less than one of the graph's {nodes:,} nodes")
    return count


def write_paths(traces: Traces, stream: IO[bytes]) -> None:
    """As plain paths. Bars keep a file of short paths from passing for a table, and let names hold spaces."""
    offsets, nodes = traces.routes()
    names = pl.Series([*(name.replace("|", "¦") for name in traces.names), "*"], dtype=pl.String)
    ends = np.zeros(len(nodes), np.int32)
    ends[offsets[1:] - 1] = 1
    for start in range(0, len(nodes), 1 << 20):
        part = slice(start, start + (1 << 20))
        stream.write(
            (names.gather(nodes[part]) + pl.Series(["|", "\n"]).gather(ends[part])).str.join("").item().encode()
        )
