"""Report sections on topologies, on measurements of their paths, and on series of delay matrices."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pathsure.api import mesh
from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.graph import Graph
from pathsure.data.routing import Measurements, Routing
from pathsure.readers.mesh import looks_like_measurements, matrices, measurements
from pathsure.subjects.mesh.learned import FEWEST_TIMES

_MOST_NODES = 1000
_FORMATS = ("gml", "graphml", "rocketfuel-weights", "abilene", "edges")
_ENOUGH_TIMES = 2 * FEWEST_TIMES
_QUICK_ROUNDS = 1


def findings(pile: Pile) -> Iterator[Finding]:
    tables = [item for item in pile.of_kind("measurements", "probes") if looks_like_measurements(item.source)]
    routed: list[tuple[Item, Routing]] = []
    for item in pile.of_kind("graph"):
        if (
            item.format.name in _FORMATS
            and item.source.path.stat().st_size < 2_000_000
            and not _is_companion(item, pile)
        ):
            with pile.attempt(item):
                if _is_topology(graph := pile.read(item), item):
                    routed.append((item, routing := mesh.routing(topology=graph)))
                    yield Finding("mesh", [item], mesh.select(topology=routing, rounds=_QUICK_ROUNDS, seed=pile.seed))
    read: dict[Item, Measurements] = {}
    for item in tables:
        if routed or item.format.kind == "measurements":
            with pile.attempt(item):
                dates = {key: pile.window[key] for key in ("timezone", "date_order")}
                read[item] = measurements.read(item.source, **dates)
    for item in read:
        with pile.attempt(item):
            yield from _measured(pile, item, read, routed)
    yield from _delay_matrices(pile)


def _is_companion(item: Item, pile: Pile) -> bool:
    """Rocketfuel's latencies belong to the weights beside them."""
    weights = item.source.path.with_name("weights.intra")
    return item.source.path.name == "latencies.intra" and any(other.source.path == weights for other in pile.items)


def _is_topology(graph: Graph, item: Item) -> bool:
    """A small graph whose links mostly run both ways; a web crawl or a log of messages is none."""
    if not 3 <= graph.nodes <= _MOST_NODES or not graph.links or (graph.timed and item.format.name == "edges"):
        return False
    links = graph.to_scipy()
    return bool(links.multiply(links.T).nnz >= 0.8 * links.nnz and links.nnz <= 8000)


def _measured(
    pile: Pile, item: Item, read: dict[Item, Measurements], routed: list[tuple[Item, Routing]]
) -> Iterator[Finding]:
    values = read[item]
    fitting = [(topology, routing) for topology, routing in routed if (routing.paths.find(values.paths) >= 0).all()]
    long_enough = len(values.times) >= 1.5 * _ENOUGH_TIMES
    if fitting:
        topology, routing = fitting[0]
        if long_enough and len(values.paths) > 0.45 * len(routing.paths):
            yield Finding(
                "mesh-backtest",
                [topology, item],
                mesh.backtest(values, topology=routing, confidence=pile.confidence, seed=pile.seed),
            )
        if not any(_is_history(values, later, routing) for later in read.values()):
            history = [other for other, past in read.items() if _is_history(past, values, routing)][:1]
            past = read[history[0]] if history else None
            result = mesh.predict(values, topology=routing, history=past, confidence=pile.confidence)
            yield Finding("mesh-prediction", [topology, item, *history], result)
    elif long_enough and len(values.paths) >= 0.45 * len(values.paths.names) * (len(values.paths.names) - 1) >= 5:
        yield Finding("mesh-backtest", [item], mesh.backtest(values, confidence=pile.confidence, seed=pile.seed))
    else:
        pile.skip(item, "holds measurements of paths; add the topology that they cross, and the rest will be predicted")


def _is_history(past: Measurements, later: Measurements, routing: Routing) -> bool:
    """Earlier measurements of the same kind, of more paths."""
    on_network = all((routing.paths.find(values.paths) >= 0).all() for values in (past, later))
    earlier = past.quantity == later.quantity and past.times[-1] < later.times[0]
    return bool(on_network and earlier and len(past.paths) > len(later.paths))


def _delay_matrices(pile: Pile) -> Iterator[Finding]:
    """Square matrices with little on the diagonal are delays between sites; those of one size are one series."""
    series = defaultdict(list)
    by_source = {item.source: item for item in pile.of_kind("matrix")}
    for source in matrices.in_time_order(list(by_source)):
        with pile.attempt(item := by_source[source]):
            values = (numbers := pile.read(item)).values
            if values.shape[0] == values.shape[1] and np.mean(values.diagonal() > 0) < 0.5:
                series[len(values)].append((item, numbers))
    for found in series.values():
        items = [item for item, _ in found]
        pile.take(items)
        with pile.attempt(*items):
            delays = matrices.delay_series([numbers for _, numbers in found])
            yield Finding(
                "mesh-backtest",
                items,
                mesh.backtest(delays, method="greedy", confidence=pile.confidence, seed=pile.seed),
            )
