import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from calibration.delay import congested_days, f1, labelled_series, lognormal_case, queue_case, rounded, scores
from pathsure.subjects.delay.changes import find_changes, running_median_of_five


def test_steps_are_placed_exactly_and_spikes_are_not_steps():
    rng = np.random.default_rng(0)
    delays = np.repeat([30.0, 42, 30, 26], [1000, 25, 2000, 700]) + rng.exponential(0.3, 3725)
    delays[[100, 101, 102, 1500, 3300]] += 200
    assert find_changes(delays) == [1000, 1025, 3025]


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_a_step_within_the_noise_shows_when_it_lasts(scale):
    delays = 20 + np.random.default_rng(0).normal(size=10_000) + 1.5 * (np.arange(10_000) >= 4000)
    assert find_changes(scale * delays) == [pytest.approx(4000, abs=10)]


def test_series_without_noise():
    assert find_changes(np.repeat([10.0, 20, 10], 200)) == [200, 400]
    assert find_changes(np.full(1000, 5.0)) == find_changes(np.zeros(1000)) == []
    assert find_changes(np.linspace(10, 100, 5000)) == []


def test_whole_milliseconds_hide_no_step_and_make_none():
    rng = np.random.default_rng(0)
    trains = np.repeat(rng.normal(0, 0.2, 200), 15) + rng.normal(0, 0.05, 3000) + 30 * (rng.random(3000) < 0.02)
    assert find_changes(np.round(10.5 + trains)) == []
    assert find_changes(np.round(240.5 + trains + 8 * (np.arange(3000) >= 1500))) == [1500]


@pytest.mark.parametrize("case", [lambda: queue_case(1, "poisson"), lambda: lognormal_case(0.97)], ids=["queue", "ar"])
def test_correlation_is_not_change_and_hides_no_large_step(case):
    draw, _ = case()
    rng = np.random.default_rng(0)
    runs = [draw(rng).rtt_ms for _ in range(50)]
    assert sum(bool(find_changes(delays)) for delays in runs) <= 1
    assert np.mean([f1(find_changes(delays + 30 * (np.arange(10_000) >= 6000)), [6000]) for delays in runs]) > 0.85


@given(st.lists(st.integers(0, 9) | st.floats(0, 1e6), min_size=5, max_size=200))
def test_running_median_and_order_on_any_series(values):
    delays = np.array(values, dtype=float)
    assert np.array_equal(running_median_of_five(delays), median_filter(delays, 5, mode="mirror"))
    assert np.all(np.diff([0, *find_changes(delays), len(delays)]) > 0)


def test_labelled_atlas_series(shared):
    assert scores(labelled_series(shared / "data/probes/atlas-rtt-series")).mean() >= 0.68


def test_wandering_finer_than_the_rounding_is_no_change():
    rng = np.random.default_rng(0)
    assert sum(bool(find_changes(rounded(0.99, scale_ms, rng))) for scale_ms in [0.3, 1] * 25) <= 2


def test_a_congested_evening_is_two_changes():
    assert find_changes(congested_days(np.random.default_rng(0), 2)) == pytest.approx([5760, 7200, 14400, 15840], abs=2)
