"""Network kriging: `pathsure.mesh.select`, `predict` and `backtest`."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypedDict, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from pathsure.api.mesh_inputs import (
    Names,
    Network,
    Reading,
    among,
    link_priors,
    named,
    require_same_quantity,
    summary_of,
)
from pathsure.data.routing import Measurements, Quantity, Routing
from pathsure.errors import InputError, UsageError, require_choice, require_confidence, require_count
from pathsure.readers.times import DateOrder
from pathsure.subjects.mesh import backtest as backtesting
from pathsure.subjects.mesh import predict as prediction
from pathsure.subjects.mesh import select as selection
from pathsure.subjects.mesh.dynamics import learn_dynamics
from pathsure.subjects.mesh.forecast import widening_from
from pathsure.subjects.mesh.learned import FEWEST_TIMES, learn_model
from pathsure.subjects.mesh.model import fit_model
from pathsure.subjects.mesh.observed import observe
from pathsure.subjects.mesh.problem import METHODS, Method, Wish, pose
from pathsure.subjects.mesh.summary import Summary
from pathsure.units import seconds, share

__all__ = ["backtest", "predict", "routing", "select"]

# Sums that are split between threads round differently, and the output must not depend on the cores.
_one_blas_thread = threadpool_limits.wrap(1, "blas")


class Options(TypedDict, total=False):
    """What every mesh function takes besides its own options."""

    topology: Any  # a file, a Graph or a NetworkX graph, routed by shortest paths; or the result of `routing`
    routes: Any  # paths or traceroutes, as files or lists of nodes
    sites: Names  # the nodes that have probers
    undirected: bool | None  # each link of the topology runs both ways
    metric: str | None  # weights, distance or hops; by default the first that the topology has
    split: str | None  # equal-cost routes share evenly by whole "paths", or at each of their "hops"
    input_format: str | None  # of the topology or routes
    over: Names  # average over these paths, or the paths among these nodes
    minus: Names  # less the average over these
    weights: Any  # or a weight for each path: a mapping from pairs, or a table of source, target and weight
    quantity: Quantity | None  # which column of the measurements to use
    step: str | float | None  # the length of a round of measurements
    unit: str | None  # of delay matrices
    timezone: str | None
    date_order: DateOrder | None


def routing(**options: Unpack[Options]) -> Routing:
    """The sparse routing matrix of a `topology` or of `routes`, to look at or to use for several calls.

    >>> routing(routes=[["a", "b", "c"], ["a", "b"]]).matrix.toarray().tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """
    if (found := _split(options)[0].routing()) is None:
        raise UsageError("give a topology or routes")
    return found


@_one_blas_thread
def select(
    *,
    paths: int | None = None,
    error: str | float | None = None,
    method: Method = "greedy",
    for_: str = "average",
    history: Any = None,
    noise: str | float | None = None,
    require: Names = None,
    exclude: Names = None,
    per_site: int | None = None,
    round_trips: bool = False,
    rounds: int | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> selection.Selection:
    """The few paths whose measurement best predicts the average, another summary, or all `paths` (see `for_`).

    Give a count of `paths`, or the relative `error` to reach. Links are taken to vary alike, unless `history` shows
    otherwise. With history of all paths, no topology is needed.

    >>> select(routes=[["a", "b", "c"], ["a", "b"], ["b", "c"]], paths=1).selected[0]
    namespace(source='a', target='c', relative_error=np.float64(0.0))
    """
    require_choice("method", method, METHODS)
    require_choice("--for", for_, ("average", "paths"))
    if paths is not None and error is not None:
        raise UsageError("give --paths or --error, not both")
    for option, value, least in (("--paths", paths, 1), ("--per-site", per_site, 1), ("--rounds", rounds, 0)):
        require_count(option, value, least)
    if rounds is not None and method == "qr":
        raise UsageError("--method qr does not use --rounds")
    network, reading, summary = _split(options)
    if for_ == "paths" and summary.name != "average":
        raise UsageError("--for paths does not go with --over, --minus or --weights")
    if history is None and (noise is not None or reading != Reading()):
        raise UsageError("--noise and the options for reading measurements need --history")
    found = network.routing()
    past = _history(history, found, network, reading)
    if found is None and round_trips:
        raise UsageError("--round-trips needs --topology or --routes")
    round_trips = round_trips or (found is not None and past is not None and past.quantity == "rtt_ms")
    wish = Wish(
        paths,
        None if error is None else share(error, "--error"),
        method,
        named(require),
        named(exclude),
        per_site,
        round_trips,
        rounds,
    )
    root, variance, own, has_links = None, 0.0, np.zeros(1), found is not None
    if found is None:
        assert past is not None
        model = learn_model(past, _noise(noise, past.quantity))
        found, root, own = model.routing, model.dynamics.root, model.own
    elif past is not None:
        dynamics = learn_dynamics(
            observe(found, past, both_ways=past.quantity == "rtt_ms"), _noise(noise, past.quantity)
        )
        if not dynamics.samples:
            raise InputError(past.name, "no path changes in this history, so it shows nothing of how links vary")
        found, root, variance = replace(found, notes=found.notes + past.notes), dynamics.root, dynamics.noise
    problem = pose(found, root, variance, own, None if for_ == "paths" else summary.weights(found.paths), wish)
    goal = "all paths" if for_ == "paths" else summary.name
    return selection.select(
        found,
        problem,
        wish,
        goal,
        np.random.default_rng(seed),
        quantity=past.quantity if past else None,
        has_links=has_links,
    )


@_one_blas_thread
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
) -> prediction.Prediction:
    """The network's average at each time, and with `each_path` every path, from a few `measured` paths.

    `measured` and `history` have time, source, target, and delay_ms, rtt_ms or loss. An anomaly is a summary more
    than `threshold` standard deviations above the `window` before it. `last` reports only so many of the times.
    """
    require_count("--last", last, 1)
    asked = _asked(confidence, threshold, window, each_path=each_path, last=last)
    network, reading, summary = _split(options)
    found, now = network.routing(), reading.load(measured)
    now = among(now, found, network)
    past = _history(history, found, network, replace(reading, quantity=now.quantity))
    if past is not None:
        require_same_quantity(now, past)
    variance = _noise(noise, now.quantity)
    notes: tuple[str, ...] = () if past is None else past.notes
    if np.isnan(now.values[-1:]).all():
        notes += ("No path has a value at the last time, so what is said of it comes from earlier times.",)
    if found is None:
        if link_means is not None:
            raise UsageError("--link-means needs --topology or --routes")
        assert past is not None
        model = learn_model(past, variance)
        weights = summary.weights(model.routing.paths)
        widening = widening_from(past.keep_paths(past.paths.find(model.routing.paths)), now, weights, confidence)
        return prediction.predict(model, now, weights, summary.name, asked, widening, notes)
    both_ways = now.quantity == "rtt_ms"
    observed = observe(found, now, both_ways=both_ways)
    earlier = None if past is None else observe(found, past, both_ways=both_ways)
    model = fit_model(
        found, observed, earlier, link_priors(found, link_means, now.quantity), variance, both_ways=both_ways
    )
    return prediction.predict(model, now, summary.weights(found.paths), summary.name, asked, notes=notes)


@_one_blas_thread
def backtest(
    measured: Any,
    *,
    history: Any = None,
    train: str | float | None = None,
    paths: int | Sequence[int] | None = None,
    method: Method | None = None,
    threshold: float = 3.0,
    window: str | float = "1h",
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> backtesting.Backtest:
    """Errors, coverage and anomaly detection for each count of `paths`, from measurements of all paths.

    The model learns from `history`, or else from the first share `train` of the times: a third, or without a topology
    two thirds. Both methods of selection are tried unless one is named.
    """
    if method is not None:
        require_choice("method", method, METHODS)
    if history is not None and train is not None:
        raise UsageError("give --history or --train, not both")
    counts = None if paths is None else sorted(set(np.atleast_1d(paths).tolist()))
    for count in counts or ():
        require_count("--paths", count, 1)
    asked = _asked(confidence, threshold, window)
    network, reading, summary = _split(options)
    found = network.routing()
    tested = among(reading.load(measured), found, network)
    if history is None:
        cut = round(len(tested.times) * (share(train, "--train") if train is not None else 1 / 3 if found else 2 / 3))
        if not FEWEST_TIMES <= cut < len(tested.times):
            raise InputError(
                tested.name,
                f"{len(tested.times):,} times are too few, at this --train: {FEWEST_TIMES} must be learned from, "
                "and one tested",
            )
        history, tested = tested.keep_times(slice(cut)), tested.keep_times(slice(cut, None))
    past = _history(history, found, network, replace(reading, quantity=tested.quantity))
    assert past is not None
    require_same_quantity(tested, past)
    methods = METHODS if method is None else (method,)
    return backtesting.backtest(found, past, tested, counts, methods, summary, asked, np.random.default_rng(seed))


def _split(options: Options) -> tuple[Network, Reading, Summary]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise UsageError(f"there is no option called {min(unknown)}")
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    network, reading = (
        {field.name: given[field.name] for field in fields(kind) if field.name in given} for kind in (Network, Reading)
    )
    return (
        Network(**network),
        Reading(**reading),
        summary_of(given.get("over"), given.get("minus"), given.get("weights")),
    )


def _history(history: Any, found: Routing | None, network: Network, reading: Reading) -> Measurements | None:
    if history is None:
        if found is None:
            raise UsageError("give --topology or --routes, or else --history of all paths")
        return None
    past = among(reading.load(history), found, network)
    if found is None and len(past.times) < FEWEST_TIMES:
        raise InputError(
            past.name, f"without a topology, history must hold at least {FEWEST_TIMES} times, not {len(past.times)}"
        )
    return past


def _asked(confidence: float, threshold: float, window: str | float, **rest: Any) -> prediction.Asked:
    require_confidence(confidence)
    if not 0 < threshold < math.inf:
        raise UsageError(f"--threshold is {threshold:g}; give a number of standard deviations above 0")
    return prediction.Asked(confidence, threshold, seconds(window, "--window"), **rest)


def _noise(noise: str | float | None, quantity: Quantity) -> float | None:
    """The variance of one measurement, from its standard deviation."""
    if noise is None:
        return None
    if str(noise).strip() in ("0", "0.0", "0ms"):
        return 0.0
    return (share(noise, "--noise") if quantity == "loss" else 1000 * seconds(noise, "--noise", bare_unit="ms")) ** 2
