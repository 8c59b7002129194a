"""The report's section on each graph."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.graph import Graph
from pathsure.errors import InputError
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
    """Takes the names from a table in the same folder, if it lists exactly this graph's nodes."""
    from pathsure.readers.graphs.node_table import renamed

    for other in pile.of_kind("node-names"):
        if other.source.path.parent == item.source.path.parent:
            with suppress(InputError):
                table = pile.read(other)
                if len(table.ids) == graph.nodes and (named := renamed(graph, table)).nodes == graph.nodes:
                    return named, [item, other]
    return graph, [item]
