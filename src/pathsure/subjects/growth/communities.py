"""The communities of the finished graph, and when each made more than its share of the new links."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pathsure.data.graph import Graph, TimedLinks
from pathsure.data.result import Rows
from pathsure.subjects.bursts.automaton import Automaton
from pathsure.subjects.bursts.periods import Periods
from pathsure.subjects.bursts.topics import topic_bursts
from pathsure.subjects.structure.modules import modules

SMALLEST_COMMUNITY = 5


def find_communities(graph: Graph) -> np.ndarray:
    """Each node's community, numbered from the largest; -1 where its module is too small to be one."""
    labels = modules(graph)
    sizes = np.bincount(labels)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(sizes >= SMALLEST_COMMUNITY, ranks, -1)[labels]


def list_communities(graph: Graph, communities: np.ndarray, names_of: Callable[[np.ndarray], list[str]]) -> Rows:
    """Members are listed from the best linked down."""
    order = np.lexsort((-(graph.in_degrees() + graph.out_degrees()), communities))
    starts = np.searchsorted(communities[order], np.arange(communities.max() + 2))
    members = [names_of(order[start:stop]) for start, stop in pairwise(starts)]
    return Rows(community=np.arange(1, len(members) + 1), size=np.diff(starts), members=members)


def community_bursts(links: TimedLinks, periods: Periods, communities: np.ndarray, automaton: Automaton) -> Rows:
    """Heaviest first. Taking shares keeps the growth of the whole graph from counting as a burst of every part."""
    owners = communities[links.sources]
    inside = np.flatnonzero((owners >= 0) & (owners == communities[links.targets]))
    numbers, columns = topic_bursts(owners[inside], inside, periods, automaton)
    return Rows(community=numbers + 1, **columns)
