import networkx as nx
import numpy as np
import pytest

import pathsure
from pathsure.subjects.growth.faults import find_dips


@pytest.fixture(scope="module")
def made():
    return pathsure.simulate.growth(groups=6, size=30, links=2000)


@pytest.fixture(scope="module")
def study(made):
    return pathsure.graph.bursts(made.data, shuffles=19)


def links_until(graph, time):
    early = graph.timed.times <= time
    return nx.DiGraph(zip(graph.timed.sources[early].tolist(), graph.timed.targets[early].tolist(), strict=True))


def test_the_curves_equal_networkx(made, study):
    members = [set(map(int, community.members)) for community in study.communities]
    for row in list(study.growth)[:160:8]:
        graph = links_until(made.data, row.time)
        assert (row.nodes, row.links) == (len(graph), graph.size())
        assert row.giant == max(map(len, nx.weakly_connected_components(graph)))
        pieces = [max(map(len, nx.weakly_connected_components(graph.subgraph(nodes))), default=0) for nodes in members]
        formed = [piece for piece, nodes in zip(pieces, members, strict=True) if 2 * piece >= len(nodes)]
        assert (row.communities, row.community_nodes) == (len(formed), sum(formed))
    for row in study.strong_growth:
        assert row.giant == max(map(len, nx.strongly_connected_components(links_until(made.data, row.time))))


def test_planted_community_bursts_are_found(made, study):
    clear = [burst for burst in study.bursts if burst.chance < 0.05]
    found = {min(map(int, study.communities[b.community - 1].members)): (b.start, b.end) for b in clear}
    assert found == {
        b["first_node"]: pytest.approx((b["start"], b["end"]), abs=8 * 86400) for b in made.truth["bursts"]
    }


def test_shuffling_tells_ordered_growth_from_random_growth():
    rng = np.random.default_rng(0)
    ends = rng.integers(300, size=(2, 600))

    def p_value(times, seed=0):
        graph = pathsure.Graph.from_links(*ends, 300, directed=False, times=times)
        return pathsure.graph.bursts(graph, shuffles=19, seed=seed).giant.p_value

    assert p_value(ends.max(axis=0)) == 0.05
    assert 0.35 < np.mean([p_value(rng.random(600), seed) for seed in range(30)]) < 0.7


def series(*sizes):
    return [np.arange(size) for size in sizes]


@pytest.mark.parametrize(
    ("links", "dips", "losses"),
    [
        (series(1000, 1005, 150, 155, 1012, 1015), [(2, 4, True)], []),
        (series(1000, 150, 1012), [(1, 2, True)], []),
        (series(1000, 1005, 1010, 1012, 150, 155), [(4, 6, False)], []),
        (series(150, 151, 1000, 1005, 1010, 1012), [(0, 2, False)], []),
        (series(1000, 1005, 1010, 600, 604, 609), [], [3]),
        (series(1000, 1005, 1010, 2000, 2010, 2020), [], []),
        (series(10, 50, 200, 600, 1500, 3000), [], []),
        (series(1000, 1001, 1002, 1500, 1004, 1005, 1500, 1006), [], []),
        ([*series(1000, 1005, 500), np.r_[:500, 2000:2510], np.r_[:500, 2000:2515]], [], [2]),
    ],
    ids=["gap", "three", "at the end", "at the start", "loss", "surge", "fast growth", "spikes", "rebuilt"],
)
def test_only_a_loss_that_is_undone_is_a_fault(links, dips, losses):
    found, lasting = find_dips(links)
    assert ([(dip.first, dip.stop, dip.confirmed) for dip in found], lasting) == (dips, losses)


def test_a_partial_snapshot_changes_nothing_else(made):
    times = made.data.timed.times
    graphs = [links_until(made.data, time) for time in np.linspace(times[600], times[-1], 12)]
    whole = pathsure.graph.bursts(graphs, undirected=True)
    broken = pathsure.graph.bursts([*graphs[:6], graphs[0].subgraph(range(40)), *graphs[6:]], undirected=True)
    assert [fault.snapshots for fault in broken.faults] == [("7",)]
    assert broken.growth.columns["giant"].tolist() == whole.growth.columns["giant"].tolist()
    assert broken.bursts.columns["weight"].tolist() == whole.bursts.columns["weight"].tolist()


def test_the_partial_as_snapshots_of_new_year_1999_are_faults(shared):
    folder = shared / "data/as-graphs/as-733"
    study = pathsure.graph.bursts(
        [*folder.glob("as1998122*"), *folder.glob("as1998123*"), *folder.glob("as199901[01]*")]
    )
    [fault] = study.faults
    assert (fault.snapshots[0], fault.snapshots[-1], len(fault.snapshots)) == ("as19981229.txt", "as19990111.txt", 14)
    assert all(burst.chance > 0.05 for burst in study.bursts)


def test_the_command(cli, examples, tmp_path):
    file = examples / "bursts/links.csv"
    for format, expected in {
        "text": "clear burst",
        "json": "giant_shuffled",
        "csv": "giant",
        "html": "shuffled",
    }.items():
        assert expected in cli("graph", "bursts", file, "--undirected", "--shuffles", 19, "--format", format).out
    (tmp_path / "untimed.txt").write_text("1 2\n2 3\n")
    assert "time" in cli("graph", "bursts", tmp_path / "untimed.txt").err
    assert "only to snapshots" in cli("graph", "bursts", file, "--keep-order").err
