"""Blame, placement, route changes and per-hop intervals on simulated paths."""

from dataclasses import replace

import numpy as np

from calibration.harness import Row, coverage_row
from pathsure.data.traces import HopTotals, Traces
from pathsure.processes.lossy_path import lossy_path
from pathsure.subjects.hops.paths import path_hops
from pathsure.subjects.hops.routing import stretches

HOPS, RUNS = 12, 300
# Traces, probes in each, and the traces that a spell of loss lasts.
DESIGNS = {
    "100 probes a hop": (100, 1, 1),
    "the same as mtr's totals": (100, 1, 1),
    "34 traces of 3 probes": (34, 3, 1),
    "100 probes, loss in spells of 3": (100, 1, 3),
}


def rows():
    rng = np.random.default_rng(0)
    for design in DESIGNS:
        yield from blame_rows(design, rng)
    yield from route_rows(rng)


def as_totals(traces):
    lost, rtt = (traces.node < 0).reshape(len(traces), -1), traces.rtt_ms.reshape(len(traces), -1)
    answers = [
        column[~np.isnan(column)] if not silent.all() else np.zeros(1)
        for column, silent in zip(rtt.T, lost.T, strict=True)
    ]
    totals = np.empty(1, object)
    totals[0] = tuple(
        HopTotals(hop, len(traces), int(lost[:, hop - 1].sum()), ms.mean(), ms.min(), ms.max(), ms.std())
        for hop, ms in enumerate(answers, 1)
    )
    return replace(traces.take(np.array([0])), totals=totals, node=np.arange(1, lost.shape[1] + 1, dtype=np.int32))


def blame_rows(design, rng):
    """A quarter of the routers leave 10% to 90% unanswered. Every other run has a 10% loss on one link."""
    traces, probes, spell = DESIGNS[design]
    blamed, placed, in_range, alarms, losses, delays = ([] for _ in range(6))
    for run in range(RUNS):
        limits = np.where(rng.random(HOPS) < 0.25, rng.uniform(0.1, 0.9, HOPS), 0)
        link_loss, onset = np.zeros(HOPS), int(rng.integers(HOPS))
        limits[-1] = 0
        if run % 2:
            link_loss[onset], limits[onset] = 0.1, 0
        data = lossy_path(link_loss, limits, traces, rng, probes=probes, spell=spell)
        path = path_hops("", as_totals(data) if "totals" in design else data)
        blamed += [hop.finding == "loss-begins" for hop, limit in zip(path.hops, limits, strict=True) if limit]
        if run % 2:
            placed.append(len(path.loss_begins) == 1 and abs(path.loss_begins[0].hop - 1 - onset) <= 1)
            in_range += [begins.earliest <= onset + 1 <= begins.latest for begins in path.loss_begins[:1]]
            losses.append(path.hops[-1].loss)
        else:
            alarms.append(bool(path.loss_begins))
        delays.append(path.hops[-1].mean_ms)
    share, found = np.mean(blamed), np.mean(placed)
    goals = [("< 2%", bool(share < 0.02)), ("≥ 90%", bool(found >= 0.9))] if spell == 1 else [(), ()]
    yield Row("rate-limited hops blamed", design, f"{share:.2%} of {len(blamed):,}", *goals[0])
    yield Row("10% loss placed within one hop", design, f"{found:.1%} of {len(placed)}", *goals[1])
    yield Row("range of hops where loss begins", design, f"covers {np.mean(in_range):.1%} of {len(in_range)}")
    yield Row("loss reported where there is none", design, f"{np.mean(alarms):.1%} of {len(alarms)}")
    yield coverage_row("loss at a hop", design, losses, 0.1)
    yield coverage_row("mean delay at a hop", design, delays, 2 * HOPS + 1)


def route_rows(rng, traces=100):
    def changes(branches):
        paths = [
            ["s", "a", *(f"b{hop}.{branch}" for hop in range(3)), f"c{rng.integers(2)}", "t"] for branch in branches
        ]
        return [stretch.start for stretch in stretches(Traces.from_paths(paths))[1:]]

    for name, shares in {"2 even branches": [0.5] * 2, "9 to 1": [0.9, 0.1], "16 branches": [1 / 16] * 16}.items():
        false = [bool(changes(rng.choice(len(shares), traces, p=shares))) for _ in range(RUNS)]
        yield Row("load balancing taken for a change", f"{name}, {traces} traces", f"{np.mean(false):.1%} of {RUNS}")
    for name, width in {"one route to another": 1, "4 branches to 4 others": 4}.items():
        cuts = rng.integers(20, 80, RUNS)
        exact = [
            changes(rng.integers(width, size=traces) + width * (np.arange(traces) >= cut)) == [cut] for cut in cuts
        ]
        yield Row("change found once, at its trace", f"{name}, {traces} traces", f"{np.mean(exact):.1%} of {RUNS}")
