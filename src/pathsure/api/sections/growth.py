"""The report's section on a graph's growth, for the areas that hold timed links or snapshots."""

from collections.abc import Sequence

from pathsure.api.growth import bursts
from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.graph import Graph
from pathsure.data.snapshots import Snapshots


def finding(pile: Pile, items: Sequence[Item], data: Graph | Snapshots) -> Finding:
    result = bursts(data, timezone=pile.window["timezone"], confidence=pile.confidence, seed=pile.seed)
    return Finding("graph bursts", items, result)
