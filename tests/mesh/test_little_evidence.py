"""Intervals where the measurements show little or nothing of how links vary."""

import numpy as np
import pytest

from pathsure import mesh, traffic
from pathsure.data.routing import Measurements
from pathsure.processes.mesh import backbone


@pytest.fixture(scope="module")
def network():
    routing = mesh.routing(topology=backbone(12, np.random.default_rng(0)))
    return routing, mesh.select(topology=routing, paths=9, rounds=0).chosen


def test_one_time_of_history_still_gives_intervals_that_cover(network):
    routing, chosen = network
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(60):
        before, now = rng.normal(10, 1, (2, len(routing.links))) @ routing.matrix.T
        history = Measurements("history", routing.paths, np.zeros(1), before[None], "delay_ms")
        measured = Measurements("now", routing.paths.take(chosen), np.ones(1), now[None, chosen], "delay_ms")
        average = mesh.predict(measured, topology=routing, history=history).average[0].delay_ms
        covered.append(average.low <= now.mean() <= average.high)
        widths.append(average.high - average.low)
    assert np.mean(covered) >= 0.85
    assert np.mean(widths) < 1


@pytest.mark.filterwarnings("error")
def test_no_loss_on_a_few_paths_does_not_clear_the_others(network):
    routing, chosen = network
    measured = Measurements("now", routing.paths.take(chosen[:2]), np.arange(20.0), np.zeros((20, 2)), "loss")
    result = mesh.predict(measured, topology=routing)
    assert result.average[0].loss.value == pytest.approx(0, abs=1e-9)
    assert result.average[0].loss.high > 0.1
    assert any("Nothing was lost" in note for note in result.notes)


def test_flows_that_the_loads_determine_are_exact():
    result = traffic.estimate([[1, 0, 0], [1, 1, 1]], [[5, 20]])
    assert [result.low[0, 0], result.high[0, 0]] == pytest.approx([5, 5], rel=1e-4)
    assert result.high[0, 1] - result.low[0, 1] > 1
