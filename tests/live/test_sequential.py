import numpy as np
import pytest

from calibration.live import PATHS, decide, losses, run_until, with_outages
from pathsure.subjects.loss.sequential import SequentialLoss

BURSTY = PATHS["0.5 s exponential episodes"]


def after(fates, **options):
    loss = SequentialLoss(10, **options)
    for lost in fates:
        loss.add(lost)
    return loss


def test_continuous_looks_rarely_decide_when_the_truth_is_on_the_limit():
    rng = np.random.default_rng(0)

    def decided(loss):
        return loss.surely_above(0.02) or loss.surely_below(0.02)

    assert sum(decided(run_until(losses(rng, 0.02, *BURSTY)[:10_000], decided)) for _ in range(100)) <= 5


def test_a_long_run_is_pinned_down():
    estimate = after(losses(np.random.default_rng(0), 0.05, *BURSTY)).estimate()
    assert 0.03 < estimate.low < 0.05 < estimate.high < 0.08


def test_no_loss_is_bounded_by_the_assumed_episodes():
    assert after([]).estimate() is None
    assert after([False] * 50).estimate().ends == (0, 1)
    brief, usual = (after([False] * 10_000, episode_s=length).estimate().high for length in (0.001, 1))
    assert 3 / 10_000 < brief < 10 / 10_000 and usual / brief == pytest.approx(20, rel=0.1)


def test_an_outage_counts_before_it_ends():
    assert not after([False] * 100 + [True] * 10).surely_above(0.01)
    assert after([False] * 100 + [True] * 1000).surely_above(0.01)


@pytest.mark.parametrize("margin", [0.01, 0.02, 0.04])
def test_within_agrees_with_the_interval(margin):
    loss = after(losses(np.random.default_rng(1), 0.05, *BURSTY))
    estimate = loss.estimate()
    assert loss.within(margin) == (max(estimate.high - estimate.value, estimate.value - estimate.low) <= margin)


def test_a_quiet_start_does_not_pass_a_path_with_rare_outages():
    rng = np.random.default_rng(0)
    assert "pass" not in [decide(with_outages(0.02, 30, 0.001, rng, hours=4), 0.01, 1)[0] for _ in range(20)]
    assert decide([False] * 15_000, 0.01, 1) == ("pass", pytest.approx(3.6, abs=0.2))
