"""The report's section on each graph."""

from collections.abc import Iterator

import numpy as np

from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.graph import Graph
from pathsure.progress import track
from pathsure.subjects.structure.summary import summary

MOST_GRAPHS = 40


def findings(pile: Pile) -> Iterator[Finding]:
    items = pile.of_kind("graph")
    for item in items[MOST_GRAPHS:]:
        pile.skip(item, f"a report describes at most {MOST_GRAPHS} graphs; use `pathsure graph summary` for this one")
    for item in track(items[:MOST_GRAPHS], "Graphs"):
        with pile.attempt(item):
            graph, inputs = _named(pile, item, pile.read(item))
            result = summary(graph, rng=np.random.default_rng(pile.seed), confidence=pile.confidence)
            yield Finding("graph", inputs, result)
            if graph.timed is not None:
                from pathsure.api.sections.growth import finding

                yield finding(pile, inputs, graph)


def _named(pile: Pile, item: Item, graph: Graph) -> tuple[Graph, list[Item]]:
    """Takes the names from a table, if it and the graph are the only ones in their folder and it lists every node."""
    beside = [
        other for other in pile.of_kind("graph", "node-names") if other.source.path.parent == item.source.path.parent
    ]
    tables = [other for other in beside if other.format.kind == "node-names"]
    if len(beside) == 2 and tables:
        from pathsure.readers.graphs.node_table import renamed

        with pile.attempt(*tables):
            table = pile.read(tables[0])
            if (named := renamed(graph, table)).nodes == len(table.ids):
                return named, [item, *tables]
    return graph, [item]
