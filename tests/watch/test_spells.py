"""Spells of partial loss, which span the blocks that the bets are made on."""

import numpy as np
import pytest

from calibration.watch import alarm_times, stretches
from pathsure import Probes
from pathsure.subjects.loss.sequential import SequentialLoss


def fates(*plan):
    """Ten probes a second; each part of the plan is (seconds, share lost)."""
    rng = np.random.default_rng(0)
    return np.concatenate([rng.random(10 * seconds) < share for seconds, share in plan])


def alarms(*plan, **rules):
    lost = fates(*plan)
    probes = Probes("path", np.arange(len(lost)) / 10, lost.view(np.int8), np.where(lost, np.nan, 20.0), "elapsed")
    return alarm_times(probes, **rules)[0]


def test_a_passing_spell_is_no_alarm_then_or_later():
    plan = (3600, 0.002), (120, 0.2), (3600, 0.005)
    assert alarms(*plan) == []
    assert 3600 < alarms(*plan, episode_s=0.5)[0] < 3720


@pytest.mark.parametrize(("past", "within"), [(0, 30), (100, 120), (3600, 310)])
def test_trouble_that_lasts_is_an_alarm(past, within):
    assert past < alarms((past, 0), (600, 0.2))[0] < past + within


@pytest.mark.parametrize(("plan", "fails"), [([(300, 0), (90, 0.2), (10, 0)], False), ([(400, 0.045)], True)])
def test_one_spell_does_not_decide_what_steady_loss_would(plan, fails):
    loss = SequentialLoss(10)
    for lost in fates(*plan).tolist():
        loss.add(lost)
    assert loss.surely_above(0.01) == fails


def test_mild_spells_within_the_limit_rarely_alarm():
    rng = np.random.default_rng(0)
    assert sum(bool(alarm_times(stretches([(15_000, 0.005)], rng, episode_s=60, drop=0.05))[0]) for _ in range(80)) <= 4
