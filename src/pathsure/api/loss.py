"""Loss rates, and plans for measuring them."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from pathsure.api.probing import Options, Paths, each_path, grouped_notes
from pathsure.data.probes import Probes
from pathsure.errors import UsageError, require_choice, require_confidence, require_count
from pathsure.subjects.loss.plan import PlanResult, plan_path
from pathsure.subjects.loss.summary import METHODS, LossResult, PathLoss, summarise_loss
from pathsure.units import share


def loss(
    data: Any,
    *,
    method: str = "auto",
    confidence: float = 0.95,
    seed: int = 0,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> LossResult:
    """The loss rate of each path, in the long run and while measured, with intervals that allow for bursts.

    `data` is a file, a folder or a list of them, `Probes`, a data frame with `time` and `rtt_ms`, or an array of
    delays with NaN for lost. `method` is `auto`, `sail`, `empirical` or `iid`. `from_`, `to` and `per` choose time
    windows.

    >>> loss([12.1, float("nan"), 11.8, 12.4]).paths[0].loss.value
    0.25
    """
    require_choice("method", method, METHODS)
    require_confidence(confidence)
    require_count("seed", seed, 0)
    analyse = partial(path_loss, method=method, confidence=confidence, seed=seed)
    return loss_result(each_path(data, analyse, scheduler=scheduler, **options), method, confidence)


def loss_result(found: Paths[PathLoss], method: str, confidence: float) -> LossResult:
    notes = (*found.notes, *grouped_notes(found.items))
    return LossResult(
        method=method, confidence=confidence, paths=tuple(found.items), notes=notes, failures=found.failures
    )


def path_loss(probes: Probes, method: str, confidence: float, seed: int) -> PathLoss:
    # A generator for each path, so that its result does not depend on which others are run with it.
    return summarise_loss(probes, np.random.default_rng(seed), method, confidence)


def plan(data: Any, *, margin: str | float, confidence: float = 0.95, **options: Unpack[Options]) -> PlanResult:
    """How long to probe, as in `data`, to know the long-run loss rate to within ± `margin` (such as `"0.1%"`)."""
    require_confidence(confidence)
    wanted = share(margin, "--margin")
    if not 1e-7 <= wanted < 0.5:
        raise UsageError(f"--margin is {margin}; give one from 0.00001% up to 50%")
    found = each_path(data, partial(plan_path, margin=wanted, confidence=confidence), **options)
    plans = tuple(path for path in found.items if path is not None)
    if not plans:
        raise UsageError("the fate of every probe is unknown, so there is nothing to plan from")
    most = max(plans, key=lambda path: (path.duration_s or 0, path.probes))
    return PlanResult(
        margin=wanted,
        confidence=confidence,
        duration_s=most.duration_s,
        probes=most.probes,
        rates=most.rates,
        paths=plans,
        failures=found.failures,
        notes=(*found.notes, *grouped_notes(plans)),
    )
