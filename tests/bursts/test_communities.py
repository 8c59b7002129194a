from itertools import combinations

import numpy as np
import pytest

import pathsure


def study(nodes, links, groups, size):
    rng = np.random.default_rng(0)
    pairs = [pair for group in range(groups) for pair in combinations(range(group * size, (group + 1) * size), 2)]
    planted = np.array(pairs, int).reshape(-1, 2)
    ends = np.concatenate([planted[rng.random(len(planted)) < 0.8], rng.integers(nodes, size=(links, 2))])
    times = rng.random(len(ends)) * 1000
    times[:-links] = 400 + times[:-links] / 30
    return pathsure.graph.bursts(pathsure.Graph.from_links(*ends.T, nodes, directed=False, times=times), shuffles=19)


@pytest.mark.parametrize("groups", [0, 1, 3])
def test_only_the_planted_groups_of_a_random_graph_are_communities(groups):
    found = study(1000, 4000, groups, 14)
    members = sorted(sorted(map(int, community.members)) for community in found.communities)
    assert members == [list(range(14 * group, 14 * group + 14)) for group in range(groups)]
    assert [burst.start for burst in found.bursts] == pytest.approx([400] * groups, abs=15)
