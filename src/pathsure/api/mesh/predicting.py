"""`pathsure.mesh.predict` and `pathsure.mesh.backtest`."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from pathsure.api.mesh.inputs import NO_NETWORK, Inputs, Options, noise_variance, path_count
from pathsure.errors import InputError, UsageError, require_choice, require_confidence, require_count
from pathsure.readers.mesh import QUANTITIES
from pathsure.readers.mesh.names import by_pair
from pathsure.subjects.mesh import backtest as backtesting
from pathsure.subjects.mesh import predict as prediction
from pathsure.subjects.mesh.forecast import HeldOut
from pathsure.subjects.mesh.learned import FEWEST_TIMES, learn_model, require_times
from pathsure.subjects.mesh.means import prior_shape
from pathsure.subjects.mesh.model import fit_model
from pathsure.subjects.mesh.observed import observe
from pathsure.subjects.mesh.problem import METHODS, Method
from pathsure.subjects.mesh.results import Backtest, Prediction
from pathsure.units import seconds, share


@threadpool_limits.wrap(1, "blas")
def predict(
    measured: Any,
    *,
    history: Any = None,
    each_path: bool = False,
    last: int | None = None,
    link_means: Any = None,
    noise: str | float | None = None,
    threshold: float = 3.0,
    window: str | float = "1h",
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Prediction:
    """The network's average at each time, and with `each_path` every path, from a few `measured` paths.

    `measured` and `history` have time, source, target, and delay_ms, rtt_ms or loss. An anomaly is a summary more
    than `threshold` standard deviations above the `window` before it. `last` reports only so many of the times.
    """
    require_count("--last", last, 1)
    asked = _asked(confidence, threshold, window, each_path=each_path, last=last)
    inputs = Inputs(options)
    routing, summary, now = inputs.routing, inputs.summary, inputs.measurements(measured)
    past = None if history is None else inputs.measurements(history, like=now)
    variance, notes = noise_variance(noise, now.quantity), () if past is None else past.notes
    if routing is None:
        if past is None:
            raise UsageError(NO_NETWORK)
        if link_means is not None:
            raise UsageError("--link-means needs --topology or --routes")
        model = learn_model(require_times(past), variance)
        weights = summary.weights(model.routing.paths)
        held_out = HeldOut(past.keep_paths(past.paths.find(model.routing.paths)))
        widening = held_out.widening(now.paths, weights, confidence)
        return prediction.predict(model, now, weights, summary.name, asked, widening, notes)
    both_ways, columns = now.quantity == "rtt_ms", QUANTITIES["loss" if now.quantity == "loss" else "delay_ms"]
    observed = observe(routing, now, both_ways=both_ways)
    earlier = None if past is None else observe(routing, past, both_ways=both_ways)
    given = None if link_means is None else by_pair(link_means, *columns, "mean", "value")
    shape = prior_shape(routing, given, now.quantity)
    model = fit_model(routing, observed, earlier, shape, variance, both_ways=both_ways)
    if shape is None and now.quantity != "loss" and np.isfinite(model.mean_freedom):
        notes += (
            "Nothing gives the links' lengths, so the average's level rests on the measured links alone. To narrow it,"
            " give --link-means, or one round of all paths as --history.",
        )
    return prediction.predict(model, now, summary.weights(routing.paths), summary.name, asked, notes=notes)


@threadpool_limits.wrap(1, "blas")
def backtest(
    measured: Any,
    *,
    history: Any = None,
    train: str | float | None = None,
    paths: int | str | Sequence[int | str] | None = None,
    method: Method | None = None,
    threshold: float = 3.0,
    window: str | float = "1h",
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> Backtest:
    """Errors, coverage and anomaly detection for each count or share of `paths`, from measurements of all paths.

    The model learns from `history`, or else from the first share `train` of the times: a third, or without a topology
    two thirds. Both methods of selection are tried unless one is named.
    """
    if method is not None:
        require_choice("--method", method, METHODS)
    if history is not None and train is not None:
        raise UsageError("give --history or --train, not both")
    require_count("--seed", seed, 0)
    asked = _asked(confidence, threshold, window)
    inputs = Inputs(options)
    routing, tested = inputs.routing, inputs.measurements(measured)
    if history is None:
        cut = round(len(tested.times) * (share(train, "--train") if train is not None else 1 / 3 if routing else 2 / 3))
        if not FEWEST_TIMES <= cut < len(tested.times):
            raise InputError(
                tested.name,
                f"{len(tested.times):,} times are too few, at this --train: {FEWEST_TIMES} must be learned from, "
                "and one tested",
            )
        past, tested = tested.keep_times(slice(cut)), tested.keep_times(slice(cut, None))
    else:
        past = inputs.measurements(history, like=tested)
    if routing is None:
        require_times(past)
    counts = None if paths is None else sorted({path_count(count, len(tested.paths)) for count in _listed(paths)})
    methods, rng = METHODS if method is None else (method,), np.random.default_rng(seed)
    return backtesting.backtest(routing, past, tested, counts, methods, inputs.summary, asked, rng)


def _listed(paths: Any) -> list[int | str]:
    """`3,6,10%` as people type it, or a list."""
    items = np.array(paths, dtype=object).ravel()
    words = [word for item in items for word in (item.replace(",", " ").split() if isinstance(item, str) else [item])]
    if not words:
        raise UsageError("--paths is empty; give whole numbers, such as 3,6,9")
    return words


def _asked(confidence: float, threshold: float, window: str | float, **rest: Any) -> prediction.Asked:
    require_confidence(confidence)
    if not isinstance(threshold, Real) or not 0 < threshold < math.inf:
        raise UsageError(f"--threshold is {threshold!r}; give a number of standard deviations above 0")
    return prediction.Asked(confidence, threshold, seconds(window, "--window"), **rest)
