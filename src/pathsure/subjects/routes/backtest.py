"""Forecasts made from earlier snapshots alone, scored on the snapshots that followed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pathsure.data.result import Record, Result
from pathsure.data.snapshots import Paths, Snapshots
from pathsure.errors import PathsureError
from pathsure.progress import track
from pathsure.subjects.routes.arrays import Flags, Floats
from pathsure.subjects.routes.forecast import chances, spacing_notes
from pathsure.subjects.routes.history import History, Routes
from pathsure.subjects.routes.names.resolve import resolve
from pathsure.subjects.routes.practice import FEWEST_SNAPSHOTS, best_paths, chosen_with_hindsight
from pathsure.subjects.routes.recipe import decayed_chances

METHODS = ("auto", "recipe", "decayed", "last")
SAMPLED_PATHS = 2000
BINS = 10


class Bin(Record):
    """Of `cases` forecasts that averaged `forecast`, the share `observed` came true."""

    forecast: float
    observed: float
    cases: int


class Score(Record):
    """`step` or `origin` is None in a mean over them. `auc` is None where every outcome was alike."""

    method: str
    origin: int | None
    step: int | None
    cases: int
    auc: float | None
    brier: float | None
    calibration: tuple[Bin, ...]


class Backtest(Result):
    """`auc`, `brier` and `calibration` hold, for each method, a list with an entry for each step.

    `steps` has the same as rows. `overall` and `by_origin` average over the steps. An origin is the number of
    snapshots that the forecast was made from.
    """

    question: str
    snapshots: int
    origins: tuple[int, ...]
    auc: Mapping[str, list[float | None]]
    brier: Mapping[str, list[float | None]]
    calibration: Mapping[str, list[tuple[Bin, ...]]]
    overall: tuple[Score, ...]
    steps: tuple[Score, ...]
    by_origin: tuple[Score, ...]
    table: ClassVar[str | None] = "steps"


@dataclass(frozen=True)
class Trial:
    """One method's forecasts from one origin for one step, beside what happened."""

    method: str
    origin: int
    step: int
    forecasts: Floats
    outcomes: Flags


def area_under_curve(forecasts: Floats, outcomes: Flags) -> float | None:
    """The chance that a path that was optimal had a higher forecast than one that was not; a tie is half."""
    if outcomes.all() or not outcomes.any():
        return None
    others, wanted = np.sort(forecasts[~outcomes]), forecasts[outcomes]
    below = np.searchsorted(others, wanted).mean() + np.searchsorted(others, wanted, "right").mean()
    return float(below / 2 / len(others))


def reliability(forecasts: Floats, outcomes: Flags) -> tuple[Bin, ...]:
    bins = np.minimum(forecasts * BINS, BINS - 1).astype(int)
    cases, said, seen = (np.bincount(bins, weights) for weights in (None, forecasts, outcomes))
    return tuple(
        Bin(forecast=float(said[i] / cases[i]), observed=float(seen[i] / cases[i]), cases=int(cases[i]))
        for i in np.flatnonzero(cases)
    )


def _score(trials: list[Trial], method: str, origin: int | None = None, step: int | None = None) -> Score:
    """Each origin counts once, however many steps follow it."""
    chosen = [t for t in trials if t.method == method and origin in (None, t.origin) and step in (None, t.step)]

    def mean(values: list[float | None]) -> float | None:
        by_origin: dict[int, list[float]] = {}
        for trial, value in zip(chosen, values, strict=True):
            if value is not None:
                by_origin.setdefault(trial.origin, []).append(value)
        return float(np.mean([np.mean(part) for part in by_origin.values()])) if by_origin else None

    forecasts = np.concatenate([np.empty(0), *(trial.forecasts for trial in chosen)])
    outcomes = np.concatenate([np.empty(0, bool), *(trial.outcomes for trial in chosen)])
    return Score(
        method=method,
        origin=origin,
        step=step,
        cases=len(outcomes),
        auc=mean([area_under_curve(trial.forecasts, trial.outcomes) for trial in chosen]),
        brier=mean([float(np.mean((trial.forecasts - trial.outcomes) ** 2)) for trial in chosen]),
        calibration=reliability(forecasts, outcomes),
    )


def choose_origins(length: int, horizon: int, count: int) -> list[int]:
    """Evenly through the later half, leaving room for the whole horizon where the series is long enough."""
    first = min(max(FEWEST_SNAPSHOTS, length // 2), length - 1)
    last = length - horizon if length - horizon - first + 1 >= count else length - 1
    return np.unique(np.linspace(first, last, count).round().astype(int)).tolist()


def _trials(
    given: Snapshots,
    paths: Paths,
    truth: Routes,
    origin: int,
    horizon: int,
    clean_names: bool,
    rng: np.random.Generator,
) -> list[Trial]:
    """Only the outcomes come from `truth`, which has seen every snapshot."""
    past = given.part(0, origin)
    if clean_names:
        resolution = resolve(past, paths)
        past, paths = resolution.snapshots, resolution.paths
    history = History.of(past)
    if not len(paths):
        paths = best_paths(history, origin - 1, SAMPLED_PATHS, rng)
        true_nodes, whole = np.arange(history.nodes), truth.history.snapshots
        true_nodes[past.sources] = whole.sources[: len(past.sources)]
        true_nodes[past.targets] = whole.targets[: len(past.targets)]
        truth = Routes(truth.history, Paths(paths.offsets, true_nodes[paths.nodes]))
    routes = Routes(history, paths)
    scored = routes.ever_optimal
    if not scored.any():
        return []
    forecasts = {method: chances(routes, horizon, method, rng)[0] for method in ("auto", "recipe")}
    forecasts["decayed"] = decayed_chances(routes, horizon)
    forecasts["last"] = np.tile(routes.past_optimal[-1, :, None], horizon).astype(np.float64)
    trials = []
    for step in range(1, min(horizon, len(given) - origin) + 1):
        optimal, known = truth.verdicts(origin + step - 1)
        if (rows := scored & known).any():
            trials += [
                Trial(name, origin, step, found[rows, step - 1], optimal[rows]) for name, found in forecasts.items()
            ]
    return trials


def backtest(
    snapshots: Snapshots, paths: Paths, horizon: int, origins: int, clean_names: bool, rng: np.random.Generator
) -> Backtest:
    """With no paths, each origin is scored on a sample of the paths that were then the best."""
    if len(snapshots) < 2:
        raise PathsureError("a backtest needs at least two snapshots")
    resolution = resolve(snapshots, paths) if clean_names else None
    truth = Routes(
        History.of(resolution.snapshots if resolution else snapshots), resolution.paths if resolution else paths
    )
    chosen = choose_origins(len(snapshots), horizon, origins)
    trials = []
    for origin, own in track(list(zip(chosen, rng.spawn(len(chosen)), strict=True)), "Backtesting"):
        trials += _trials(snapshots, paths, truth, origin, horizon, clean_names, own)
    if not trials:
        raise PathsureError("no path was optimal before an origin and could be judged after it, so none can be scored")
    notes = [*snapshots.notes, *spacing_notes(snapshots)]
    if chosen[0] < FEWEST_SNAPSHOTS:
        notes.append("There are too few snapshots to train on, so the models fall back on the decayed mean.")
    if not len(paths):
        notes.append(f"Each origin is scored on up to {SAMPLED_PATHS:,} paths drawn from its own last snapshot.")
    elif chosen_with_hindsight(truth):
        notes.append(
            "The paths look picked for being optimal in these snapshots, so they do better after each origin than "
            "an honest forecast can expect. Leave out --paths to score paths that were picked at each origin."
        )
    steps = range(1, max(trial.step for trial in trials) + 1)
    by_step = {method: [_score(trials, method, step=step) for step in steps] for method in METHODS}
    chosen = sorted({trial.origin for trial in trials})
    return Backtest(
        question="optimal" if snapshots.used is None else "in-use",
        snapshots=len(snapshots),
        origins=tuple(chosen),
        auc={method: [score.auc for score in scores] for method, scores in by_step.items()},
        brier={method: [score.brier for score in scores] for method, scores in by_step.items()},
        calibration={method: [score.calibration for score in scores] for method, scores in by_step.items()},
        overall=tuple(_score(trials, method) for method in METHODS),
        steps=tuple(score for scores in by_step.values() for score in scores),
        by_origin=tuple(_score(trials, method, origin) for origin in chosen for method in METHODS),
        notes=tuple(notes),
    )
