"""Random graphs. `data` is the `Graph`; `out` gets an edge list, which cannot hold the nodes that have no link."""

import math
from typing import Any

import numpy as np

from pathsure.api.simulate.writing import deliver
from pathsure.data.graph import Graph
from pathsure.errors import UsageError
from pathsure.processes import graphs, tradeoff
from pathsure.processes.simulation import Simulation
from pathsure.readers.graphs.writing import write_edges
from pathsure.readers.source import Location

MOST_LINKS = 200_000_000


def gnp(
    nodes: int = 10_000,
    *,
    mean_degree: float | None = None,
    p: float | None = None,
    undirected: bool = False,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """G(n,p): each pair is linked with probability `p`. Give that or `mean_degree`, which is 7 by default."""
    _require_size(nodes, 0)
    if p is not None and mean_degree is not None:
        raise UsageError("give p or mean_degree, not both")
    if mean_degree is None:
        mean_degree = min(7, nodes - 1) if p is None else _share("p", p) * (nodes - 1)
    if not 0 <= mean_degree <= nodes - 1:
        raise UsageError(f"mean_degree is {mean_degree:g}; among {nodes:,} nodes it lies from 0 to {nodes - 1:,}")
    _require_size(nodes, nodes * mean_degree)
    graph = graphs.gnp(nodes, mean_degree, np.random.default_rng(seed), directed=not undirected)
    return _deliver("G(n,p)", graph, out, p=mean_degree / (nodes - 1), mean_degree=mean_degree)


def preferential(
    nodes: int = 10_000, *, links_per_node: int = 7, seed: int = 0, out: Location | None = None
) -> Simulation:
    """Each new node links to old ones in proportion to their degrees. The graph is undirected."""
    _require_growth(nodes, links_per_node)
    graph = graphs.preferential_attachment(nodes, links_per_node, np.random.default_rng(seed))
    return _deliver("preferential attachment", graph, out, degree_exponent=3)


def copying(
    nodes: int = 10_000,
    *,
    links_per_node: int = 7,
    uniform_share: float = 1 / 11,
    node_deletion: float = 0.0,
    link_deletion: float = 0.0,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """Each new page copies an old page's links, except for a `uniform_share` that go to pages at random.

    For each page made, `node_deletion` pages go at random; for each link made, `link_deletion` links go.
    """
    _require_growth(nodes, links_per_node)
    deletion = {"node_deletion": node_deletion, "link_deletion": link_deletion}
    for option, value in {"uniform_share": uniform_share, **deletion}.items():
        _share(option, value)
    graph = graphs.copying(nodes, links_per_node, uniform_share, np.random.default_rng(seed), **deletion)
    known = 0 < uniform_share < 1 and not any(deletion.values())
    return _deliver("copying", graph, out, in_degree_exponent=graphs.copying_exponent(uniform_share) if known else None)


def trade_off(nodes: int = 10_000, *, alpha: float = 10.0, seed: int = 0, out: Location | None = None) -> Simulation:
    """A tree in which each new point weighs `alpha` times the length of its link against its hops to the root."""
    _require_size(nodes, nodes)
    if not 0 <= alpha < math.inf:
        raise UsageError(f"alpha is {alpha:g}; give a number from 0 up")
    graph = tradeoff.tradeoff_tree(nodes, alpha, np.random.default_rng(seed))
    return _deliver("trade-off tree", graph, out, alpha=alpha, largest_degree=int(graph.out_degrees().max()))


def _share(option: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise UsageError(f"{option} is {value:g}; give a fraction from 0 to 1")
    return value


def _require_size(nodes: int, links: float) -> None:
    if nodes < 2:
        raise UsageError(f"nodes is {nodes}; give 2 or more")
    if max(nodes, links) > MOST_LINKS:
        raise UsageError(f"a simulated graph has at most {MOST_LINKS:,} nodes and as many links")


def _require_growth(nodes: int, links_per_node: int) -> None:
    _require_size(nodes, nodes * links_per_node)
    if not 1 <= links_per_node < nodes:
        raise UsageError(f"links_per_node is {links_per_node}; give from 1 to {nodes - 1:,}")


def _deliver(model: str, graph: Graph, out: Location | None, **truth: Any) -> Simulation:
    linked = int(np.count_nonzero(graph.out_degrees() + graph.in_degrees()))
    truth = {"nodes": graph.nodes, "nodes_with_links": linked, "links": graph.links, **truth}
    return deliver(model, truth, graph, out, lambda stream: write_edges(graph, stream, f"the {model} model"))
