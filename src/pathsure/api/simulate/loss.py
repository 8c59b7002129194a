"""Probes on a path whose loss is known."""

from functools import partial

import numpy as np

from pathsure.api.simulate.probes_file import write_probes
from pathsure.api.simulate.writing import deliver
from pathsure.data.probes import ANSWERED, LOST, Probes
from pathsure.errors import UsageError, require_count, require_within
from pathsure.processes.on_off import Lengths, OnOff
from pathsure.processes.schedules import probe_times
from pathsure.processes.simulation import Simulation
from pathsure.readers.source import Location
from pathsure.units import seconds, share


def on_off(
    *,
    loss: str | float = "1%",
    episode: str | float = "500ms",
    distribution: str = "exponential",
    shape: float | None = None,
    clear_shape: float = 1.0,
    drop: str | float | None = None,
    probes: int = 10_000,
    rate: float = 10.0,
    schedule: str = "poisson",
    paths: int = 1,
    seed: int = 0,
    out: Location | None = None,
) -> Simulation:
    """Loss episodes of mean length `episode` alternate with gamma clear periods, for a long-run rate of `loss`.

    `distribution` is `exponential`, or `gamma`, `lognormal` or `pareto` with a `shape` (for lognormal, σ). An episode
    drops all probes, or the share `drop` of them. `data` is a list of `Probes`.
    """
    if (shape is None) != (distribution == "exponential"):
        raise UsageError("--shape goes with, and is needed by, the gamma, lognormal and pareto distributions")
    long_run, dropped = share(loss, "--loss"), 1.0 if drop is None else share(drop, "--drop")
    if not 0 < long_run < dropped:
        raise UsageError("--loss must lie between 0 and --drop")
    require_count("--paths", paths, 1)
    require_count("--seed", seed, 0)
    require_within(shape=(1.0 if shape is None else shape, 0.001, 1000), clear_shape=(clear_shape, 0.001, 1000))
    lossy = Lengths(seconds(episode, "--episode"), distribution, 1.0 if shape is None else shape)
    process = OnOff(lossy, Lengths(lossy.mean * (dropped / long_run - 1), "gamma", clear_shape), dropped)
    rng = np.random.default_rng(seed)
    made, while_measured = [], []
    for number in range(1, paths + 1):
        time = probe_times(probes, rate, schedule, rng)
        lost, period_loss = process.probe(time, rng)
        status, rtt_ms = np.where(lost, LOST, ANSWERED).astype(np.int8), np.where(lost, np.nan, rng.gamma(2, 1, probes))
        made.append(Probes(f"path-{number}", time, status, 20 + rtt_ms, "elapsed"))
        while_measured.append(period_loss)
    truth = {
        "loss": process.loss,
        "period_loss": while_measured[0] if paths == 1 else while_measured,
        "mean_loss_period_s": lossy.mean,
        "mean_clear_period_s": process.clear_periods.mean,
    }
    return deliver("on-off", truth, made, out, partial(write_probes, made))
