import numpy as np
import pytest

import pathsure
from pathsure.data.snapshots import Paths, Snapshots
from pathsure.subjects.routes.futures import other_costs
from pathsure.subjects.routes.history import History, Routes
from pathsure.subjects.routes.link_features import LinkPast
from pathsure.subjects.routes.outages import Outages
from pathsure.subjects.routes.practice import Practice


def chain(costs):
    """Links 0 > 1 > 2 and so on, with a row of costs for each snapshot."""
    steps, links = np.nonzero(np.isfinite(costs))
    offsets = np.searchsorted(steps, np.arange(len(costs) + 1))
    names, labels = (tuple(map(str, range(count))) for count in (costs.shape[1] + 1, len(costs)))
    return History.of(Snapshots(names, labels, None, offsets, links, links + 1, costs[steps, links], True))


def test_simulated_costs_cover_a_jittering_cost_and_follow_a_drifting_one():
    rng = np.random.default_rng(0)
    costs = np.column_stack([rng.random((60, 50)), np.arange(60.0)])
    others = other_costs(LinkPast.before(chain(costs), 60), rng)
    assert (others[:, :50] < 0.25).mean(axis=0) == pytest.approx((costs[:, :50] < 0.25).mean(axis=0), abs=0.15)
    assert others[:, 50].mean() > 50


def test_a_path_counts_as_a_use_of_its_links_only_once_it_has_been_optimal():
    costs = np.ones((6, 3))
    costs[:4, 1] = costs[4:, 2] = np.inf
    paths = Paths.of([[0, 1]] * 500 + [[1, 2]] * 50 + [[2, 3]] * 50 + [[3, 0]] * 50)
    practice = Practice.like(Routes(chain(costs), paths), np.random.default_rng(0))
    assert practice.uses(4).tolist() == [500, 0, 50, 0]
    assert practice.uses(6).tolist() == [500, 50, 50, 0]


def test_a_hub_that_came_back_before_is_likelier_to_come_back():
    sources, targets = np.repeat([0, 1, 2], 20), np.arange(3, 63)
    present = np.ones((8, 60), bool)
    present[2, sources == 0] = present[4:, sources == 2] = present[7] = False
    chances = Outages.find(present, sources, targets, 63).return_chances
    assert chances[0] > chances[20] + 0.1


def test_a_route_that_has_just_displaced_an_old_one_is_not_thought_safe():
    def traces(day):
        routes = [["s", "a", f"steady{number}"] for number in range(20)]
        return pathsure.Traces.from_paths([*routes, ["s", "b" if day == 7 else "a", "moved"]])

    paths = [["s", "a", "steady0"], ["s", "b", "moved"]]
    steady, newcomer = pathsure.routes.forecast([traces(day) for day in range(8)], paths, horizon=1).paths
    assert steady.probability[0] > 0.95 and newcomer.probability[0] < 0.7
