"""Report sections on matrices: flows from a routing matrix and its loads, and gaps filled."""

from collections.abc import Iterator

import numpy as np

from pathsure.api import traffic
from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.readers.mesh.matrices import Numbers


def findings(pile: Pile) -> Iterator[Finding]:
    read: dict[Item, Numbers] = {}
    for item in pile.of_kind("matrix"):
        with pile.attempt(item):
            read[item] = pile.read(item)
    routings = [item for item, numbers in read.items() if _is_routing(numbers.values)]
    series = {item: numbers for item, numbers in read.items() if item not in routings}
    loaded = set()
    for routing in routings:
        links, flows = read[routing].values.shape
        histories = [item for item, numbers in series.items() if numbers.values.shape[1] == flows]
        history = sorted(histories, key=lambda item: np.isnan(series[item].values).mean())[:1]
        for loads in (item for item, numbers in series.items() if numbers.values.shape[1] == links):
            loaded.add(loads)
            with pile.attempt(routing, loads, *history):
                past = series[history[0]] if history else None
                result = traffic.estimate(
                    read[routing], series[loads], history=past, confidence=pile.confidence, seed=pile.seed
                )
                yield Finding("traffic", [routing, loads, *history], result)
    for item, numbers in series.items():
        if item not in loaded and np.isnan(numbers.values).any():
            with pile.attempt(item):
                yield Finding("traffic-fill", [item], traffic.fill(numbers, seed=pile.seed))
    for item in read:
        pile.skip(
            item,
            "is a matrix without gaps; flows need a routing matrix and link loads with a column for each of its rows",
        )


def _is_routing(values: np.ndarray) -> bool:
    return bool(len(values) < values.shape[1] and values.min() == 0 and values.max() == 1)
