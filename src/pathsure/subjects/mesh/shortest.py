"""The routing matrix of a topology: shortest paths, with equal-cost paths split evenly."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from pathsure.data.graph import Graph
from pathsure.data.routing import Pairs, Routing
from pathsure.errors import UsageError
from pathsure.subjects.mesh import kernels

Metric = Literal["auto", "weights", "distance", "hops"]
Split = Literal["paths", "hops"]

MAX_STEPS = 6_000_000  # sites × nodes
MAX_ENTRIES = 100_000_000
_EARTH_KM = 6371.0
_FIBRE_KM_PER_MS = 200.0
_SHORTEST_MS = 0.01  # a link within one city is short, not free: links of no cost would make routing loops
_TIE = 1e-10


class _Tree(NamedTuple):
    children: np.ndarray
    parents: np.ndarray
    links: np.ndarray
    shares: np.ndarray


def route(graph: Graph, sites: np.ndarray | None = None, metric: Metric = "auto", split: Split = "paths") -> Routing:
    """Route between every two sites (all nodes by default).

    `split="paths"` gives each equal-cost path the same share; `"hops"` splits evenly at each router.
    """
    graph = graph.without_self_loops()
    sites = np.arange(graph.nodes) if sites is None else np.unique(sites)
    if len(sites) * graph.nodes > MAX_STEPS:
        raise UsageError(
            f"routing {len(sites):,} sites over {graph.nodes:,} nodes is past the limit of {MAX_STEPS:,} for their "
            "product: name the places that have probers with --sites"
        )
    links = Pairs(graph.names, graph.sources(), np.asarray(graph.targets))
    coordinates = _coordinates(graph)
    lengths, guessed = _lengths(graph, links, coordinates)
    costs, basis = _costs(graph, links, lengths, metric)
    # Routers split towards a target, so for that rule the trees grow backwards from the targets.
    grown = links if split == "paths" else links.reversed()
    trees, blocks, ends = [], [], []
    entries = 0
    for site, tree in zip(sites, _trees(grown, costs, sites, split), strict=True):
        reached = sites[np.isin(sites, tree.children)]
        blocks.append(_rows(tree, reached, graph.nodes, len(links)))
        ends.append(np.column_stack([np.full(len(reached), site), reached]))
        trees.append(tree)
        if (entries := entries + len(blocks[-1][1])) > MAX_ENTRIES:
            raise UsageError(f"these paths cross more than {MAX_ENTRIES:,} links in all: choose fewer --sites")
    if not entries:
        raise UsageError("no site can reach another in this topology")
    counts, columns, shares = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    del blocks
    used = np.zeros(len(links), dtype=bool)
    used[columns] = True
    column_of = (np.cumsum(used) - 1).clip(0).astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    paths = Pairs(graph.names, *np.concatenate(ends).astype(np.int32).T)
    notes = list(graph.notes)
    if missing := len(sites) * (len(sites) - 1) - len(paths):
        hint = " If each link is listed once for both directions, pass --undirected." if _one_way(links) else ""
        notes.append(f"{missing:,} ordered pairs of sites have no route, and are left out.{hint}")
    if guessed and basis == "distance":
        notes.append(f"{guessed:,} directed links have an end without coordinates, and are given the median length.")
    return Routing(
        csr_array((shares, column_of[columns], offsets), shape=(len(paths), int(used.sum()))),
        paths if split == "paths" else paths.reversed(),
        links.take(np.flatnonzero(used)),
        basis,
        unused_links=links.take(np.flatnonzero(~used)),
        link_lengths=None if lengths is None else lengths[used],
        link_weights=costs[used] if basis == "IGP weights" else None,
        coordinates=coordinates,
        notes=tuple(notes),
        shortcut=_shortcut(trees, ends, column_of, graph.nodes) if 2 * len(sites) > graph.nodes else None,
    )


def _one_way(links: Pairs) -> bool:
    return bool((links.find(links.reversed()) < 0).all())


def _coordinates(graph: Graph) -> np.ndarray | None:
    if not {"latitude", "longitude"} <= graph.node_values.keys():
        return None
    return np.column_stack([graph.node_values["latitude"], graph.node_values["longitude"]]).astype(float)


def _lengths(graph: Graph, links: Pairs, coordinates: np.ndarray | None) -> tuple[np.ndarray | None, int]:
    """Each link's propagation delay, if at least half are known, and how many had to be guessed."""
    lengths = graph.link_values.get("latency_ms")
    if lengths is None and coordinates is not None:
        (north, east), (to_north, to_east) = np.radians(coordinates[[links.sources, links.targets]]).transpose(0, 2, 1)
        haversine = (
            np.sin((to_north - north) / 2) ** 2 + np.cos(north) * np.cos(to_north) * np.sin((to_east - east) / 2) ** 2
        )
        lengths = 2 * _EARTH_KM * np.arcsin(np.sqrt(haversine.clip(0, 1))) / _FIBRE_KM_PER_MS
    if lengths is None or not len(lengths) or (unknown := np.isnan(lengths)).mean() > 0.5:
        return None, 0
    return np.where(unknown, np.nanmedian(lengths), lengths).clip(_SHORTEST_MS), int(unknown.sum())


def _costs(graph: Graph, links: Pairs, lengths: np.ndarray | None, metric: Metric) -> tuple[np.ndarray, str]:
    if metric in ("auto", "weights") and (weights := graph.weights) is not None:
        if (bad := ~(weights > 0) | np.isinf(weights)).any():
            raise UsageError(
                f"the link {links.label(int(bad.argmax()))} has no IGP weight above 0: give it one, or use --metric hops"
            )
        return weights, "IGP weights"
    if metric in ("auto", "distance") and lengths is not None:
        return lengths, "distance"
    if metric not in ("auto", "hops"):
        raise UsageError(f"this topology has no {'IGP weights' if metric == 'weights' else 'latencies or coordinates'}")
    return np.ones(len(links)), "hop count"


def _trees(links: Pairs, costs: np.ndarray, roots: np.ndarray, split: Split) -> Iterator[_Tree]:
    nodes = len(links.names)
    distances = dijkstra(csr_array((costs, (links.sources, links.targets)), shape=(nodes, nodes)), indices=roots)
    for root, distance in zip(roots, distances, strict=True):
        near, far = distance[links.sources], distance[links.targets]
        tight = np.flatnonzero((near < far) & (near + costs <= far * (1 + _TIE)))
        tight = tight[np.lexsort((links.targets[tight], far[tight]))]
        children, parents = links.targets[tight].astype(np.uint32), links.sources[tight].astype(np.uint32)
        if split == "paths":
            shares = kernels.path_shares(children, parents, int(root), nodes)
        else:
            shares = 1 / np.bincount(children)[children]
        yield _Tree(children, parents, tight.astype(np.uint32), shares)


def _rows(tree: _Tree, ends: np.ndarray, nodes: int, links: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length, columns and entries of the rows from the tree's root to `ends`."""
    starts, stops = np.zeros((2, nodes), dtype=np.int64)
    room = 64 * nodes
    while True:
        columns, entries = np.empty(room, dtype=np.int32), np.empty(room)
        if kernels.tree_rows(*tree, starts, stops, columns, entries, np.zeros(links)):
            break
        room *= 4
    counts = stops[ends] - starts[ends]
    positions = np.arange(counts.sum()) + np.repeat(starts[ends] - np.cumsum(counts) + counts, counts)
    return counts, columns[positions], entries[positions]


def _shortcut(trees: list[_Tree], ends: list[np.ndarray], column_of: np.ndarray, nodes: int) -> partial[np.ndarray]:
    """All the trees as one forest. Links that no path uses lead to no end, so any column serves for them."""
    children, parents, links, shares = (np.concatenate(parts) for parts in zip(*trees, strict=True))
    first = np.repeat(np.arange(len(trees), dtype=np.uint32) * nodes, [len(tree.links) for tree in trees])
    wanted = np.concatenate([at * nodes + pairs[:, 1] for at, pairs in enumerate(ends)]).astype(np.uint32)
    forest = (children + first, parents + first, column_of[links].astype(np.uint32), shares)
    return partial(_totals, forest, wanted, len(trees) * nodes)


def _totals(forest: tuple[np.ndarray, ...], ends: np.ndarray, nodes: int, values: np.ndarray) -> np.ndarray:
    children, parents, links, shares = forest
    return kernels.tree_totals(children, parents, links, shares, np.array(values, dtype=float), ends, nodes)
