"""`pathsure.mesh.select`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from pathsure.api.mesh.inputs import NO_NETWORK, Inputs, Options, noise_variance, path_count
from pathsure.data.routing import Measurements, Routing
from pathsure.errors import InputError, UsageError, require_choice, require_count
from pathsure.readers.mesh.load import Reading
from pathsure.readers.mesh.names import Names, named
from pathsure.subjects.mesh import select as selection
from pathsure.subjects.mesh.problem import METHODS, Method, Variation, Wish, pose
from pathsure.units import share


@threadpool_limits.wrap(1, "blas")
def select(
    *,
    paths: int | str | None = None,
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

    Give a count of `paths` or a share such as "10%", or the relative `error` to reach. Links are taken to vary alike,
    unless `history` shows otherwise. With history of all paths, no topology is needed.

    >>> select(routes=[["a", "b", "c"], ["a", "b"], ["b", "c"]], paths=1).selected[0]
    namespace(source='a', target='c', relative_error=np.float64(0.0))
    """
    require_choice("--method", method, METHODS)
    require_choice("--for", for_, ("average", "paths"))
    if paths is not None and error is not None:
        raise UsageError("give --paths or --error, not both")
    for option, value, least in (("--per-site", per_site, 1), ("--rounds", rounds, 0), ("--seed", seed, 0)):
        require_count(option, value, least)
    if rounds is not None and method == "qr":
        raise UsageError("--method qr does not use --rounds")
    inputs = Inputs(options)
    if for_ == "paths" and inputs.summary.name != "average":
        raise UsageError("--for paths does not go with --over, --minus or --weights")
    if history is None and (noise is not None or inputs.reading != Reading()):
        raise UsageError("--noise and the options for reading measurements need --history")
    routing, variation, quantity = inputs.routing, Variation(), None
    if history is not None:
        if routing is None and round_trips:
            raise UsageError("--round-trips needs --topology or --routes")
        past = inputs.measurements(history)
        quantity, round_trips = past.quantity, round_trips or (routing is not None and past.quantity == "rtt_ms")
        if routing is not None and inputs.network.sites is None:
            past = _with_note_on_sites(past, routing)
        routing, variation = _learned(routing, past, noise_variance(noise, past.quantity))
    if routing is None:
        raise UsageError(NO_NETWORK)
    wish = Wish(
        paths=None if paths is None else path_count(paths, len(routing.paths)),
        error=None if error is None else share(error, "--error"),
        method=method,
        require=named(require),
        exclude=named(exclude),
        per_site=per_site,
        round_trips=round_trips,
        rounds=rounds,
    )
    problem = pose(routing, variation, None if for_ == "paths" else inputs.summary.weights(routing.paths), wish)
    goal = "all paths" if for_ == "paths" else inputs.summary.name
    return selection.select(routing, problem, wish, goal, np.random.default_rng(seed), quantity=quantity)


def _with_note_on_sites(past: Measurements, routing: Routing) -> Measurements:
    measured, possible = (len(np.union1d(paths.sources, paths.targets)) for paths in (past.paths, routing.paths))
    if measured >= possible:
        return past
    note = (
        f"The history has paths among only {measured:,} of the {possible:,} nodes, but any may be chosen. If only "
        "those have probers, give the history as --sites too."
    )
    return replace(past, notes=(*past.notes, note))


def _learned(routing: Routing | None, past: Measurements, noise: float | None) -> tuple[Routing, Variation]:
    from pathsure.subjects.mesh.dynamics import learn_dynamics
    from pathsure.subjects.mesh.learned import learn_model, require_times
    from pathsure.subjects.mesh.observed import observe

    with threadpool_limits(1, "blas"):  # SciPy has only now brought its own BLAS
        if routing is None:
            model = learn_model(require_times(past), noise)
            return model.routing, Variation(model.dynamics.root, own=model.own)
        dynamics = learn_dynamics(observe(routing, past, both_ways=past.quantity == "rtt_ms"), noise)
    if not dynamics.samples:
        raise InputError(past.name, "no path changes in this history, so it shows nothing of how links vary")
    return replace(routing, notes=routing.notes + past.notes), Variation(dynamics.root, dynamics.noise)
