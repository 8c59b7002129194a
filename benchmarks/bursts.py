"""Bursts beside a NumPy Viterbi, and graph growth beside SciPy's union-find."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

import pathsure
from benchmarks import harness
from benchmarks.harness import SHARED, Row, in_process
from tests.bursts.plain import gap_costs, viterbi

TITLE = "Bursts"
METHOD = """The peer is a Viterbi that loops over events, with NumPy across the states: timed on 20,000, and scaled.
Streams come from `simulate bursts`, with a fifth of the events in bursts at 8 times the base rate. For growth, the peer
follows the giant component of one copy, scaled to all copies; ours also finds the communities, their growth and their
bursts."""

TIMED_EVENTS = 20_000


def stream(events: int, out: Path | None = None) -> np.ndarray:
    return pathsure.simulate.bursts(events=events, bursts=events // 2500, length=500, ratio=8, out=out).data


def rows(scratch: Path) -> Iterator[Row]:
    sample = stream(TIMED_EVENTS)
    for levels, name, sizes in (
        (None, "hierarchy", (100_000, 1_000_000, 10_000_000)),
        (1, "two states", (10_000_000,)),
    ):
        peer = in_process(lambda states=levels and 2: viterbi(gap_costs(sample, 2.0, states), 1.0))
        for events in sizes:
            ours, theirs = (
                in_process(partial(pathsure.bursts, stream(events), levels=levels)),
                peer.scaled(events / TIMED_EVENTS),
            )
            yield Row(
                f"{name}, {events:,} events",
                ours,
                "NumPy Viterbi",
                theirs,
                "≥ 50×",
                theirs.seconds >= 50 * ours.seconds,
            )
    for events in (5000, 10_000_000):
        stream(events, scratch / "times.txt")
        yield Row(f"`bursts`, {events:,} events", harness.pathsure("bursts", scratch / "times.txt"))
    if (titles := SHARED / "events" / "rfc-titles.tsv.gz").exists():
        yield Row("`bursts`, 7,178 RFC titles", harness.pathsure("bursts", titles))
    yield from growth_rows(scratch)


def growth_rows(scratch: Path) -> Iterator[Row]:
    graph = pathsure.simulate.growth(groups=100, size=100, links=100_000).data.undirected()
    result = pathsure.graph.bursts(graph)
    links = list(zip(graph.timed.sources.tolist(), graph.timed.targets.tolist(), strict=True))

    def one_copy() -> list[int]:
        pieces, giant = DisjointSet(range(graph.nodes)), [1]
        for source, target in links:
            giant.append(max(giant[-1], pieces.subset_size(source)) if pieces.merge(source, target) else giant[-1])
        return giant

    ours, theirs = in_process(partial(pathsure.graph.bursts, graph), 1), in_process(one_copy, 1)
    yield Row("growth, 100,000 timed links", ours, "SciPy's DisjointSet", theirs.scaled(result.giant.shuffles + 1))
    for groups, links in ((10, 5000), (1000, 1_000_000)):
        pathsure.simulate.growth(groups=groups, size=100, links=links, out=scratch / "links.csv")
        ours = harness.pathsure("graph", "bursts", scratch / "links.csv", repeats=1)
        yield Row(f"`graph bursts`, {links:,} directed links", ours)
    if (folder := SHARED / "as-graphs" / "as-733").exists():
        yield Row("`graph bursts`, 436 AS snapshots", harness.pathsure("graph", "bursts", folder, repeats=1))
