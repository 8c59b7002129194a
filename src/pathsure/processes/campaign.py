"""A traceroute study on a known graph."""

from dataclasses import replace

import numpy as np

from pathsure.compiled import kernel
from pathsure.data.graph import Graph
from pathsure.data.ragged import offsets_of
from pathsure.data.traces import SILENT, Traces
from pathsure.traverse.components import component_sizes, largest_component, weak_components
from pathsure.traverse.trees import random_tree


def run_campaign(
    graph: Graph, sources: np.ndarray, targets: np.ndarray, rng: np.random.Generator, *, silent_share: float = 0.0
) -> Traces:
    """A shortest path from each source to each target that it reaches, by the graph's weights if it has any.

    Each source breaks ties in a random way of its own, and keeps to it. A random `silent_share` of the nodes never
    answer on the way, though they do as targets.
    """
    lengths, paths = [], []
    for source in sources.tolist():
        parent = _parents(graph, source, rng)
        length, nodes = _walk(parent, targets[(parent[targets] >= 0) & (targets != source)].astype(np.int32))
        lengths.append(length)
        paths.append(nodes)
    offsets, nodes = offsets_of(np.concatenate(lengths)), np.concatenate(paths)
    hidden = (rng.random(graph.nodes) < silent_share)[nodes]
    hidden[offsets[:-1]] = hidden[offsets[1:] - 1] = False
    return Traces.from_routes(graph.names, offsets, np.where(hidden, SILENT, nodes))


def largest_piece(graph: Graph) -> Graph:
    piece = weak_components(graph)
    inside = largest_component(piece, component_sizes(piece))
    weights = {} if graph.weights is None else {"weight": graph.weights[inside[graph.sources()]]}
    return replace(graph.subgraph(np.flatnonzero(inside)), link_values=weights)


def _parents(graph: Graph, source: int, rng: np.random.Generator) -> np.ndarray:
    if graph.weights is None:
        return random_tree(graph.offsets, graph.targets, source, int(rng.integers(1 << 62)))[1]
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    jittered = graph.weights + 1e-9 * (graph.weights.max() or 1) * rng.random(len(graph.weights))
    matrix = csr_array((jittered, graph.targets, graph.offsets), shape=(graph.nodes, graph.nodes))
    parent = np.maximum(dijkstra(matrix, indices=source, return_predecessors=True)[1], -1)
    parent[source] = source
    return parent


@kernel
def _walk(parent: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length of the path from the root to each target, and all their nodes."""
    lengths, total = np.ones(len(targets), np.int64), len(targets)
    for path, node in enumerate(targets):
        while parent[node] != node:
            node, lengths[path], total = parent[node], lengths[path] + 1, total + 1
    nodes, end = np.empty(total, np.int32), 0
    for path, node in enumerate(targets):
        end += lengths[path]
        for back in range(1, lengths[path] + 1):
            nodes[end - back], node = node, parent[node]
    return lengths, nodes
