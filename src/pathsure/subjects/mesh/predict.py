"""The whole network from a few measured paths."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import stdtrit

from pathsure.data.estimate import Estimates
from pathsure.data.result import Record, Result, Rows, detail
from pathsure.data.routing import Measurements, Quantity
from pathsure.errors import UsageError
from pathsure.subjects.mesh import anomalies
from pathsure.subjects.mesh.kalman import Kriging, Predicted
from pathsure.subjects.mesh.learned import BASIS, learn_model
from pathsure.subjects.mesh.means import TOLERANCE
from pathsure.subjects.mesh.model import Contradiction, Model
from pathsure.subjects.mesh.observed import MOST_LOSS, Observed, natural, observe

MAX_PATH_ROWS = 5_000_000
MAX_MEASURED_CELLS = 100_000_000  # measured paths × links
_MOST_ALLOWANCE = 0.1  # of the threshold


@dataclass(frozen=True)
class Asked:
    confidence: float = 0.95
    threshold: float = 3.0
    window: float = 3600.0
    each_path: bool = False
    last: int | None = None


class Anomaly(Record):
    """`borderline` marks a rise just short of the threshold, which a full mesh could well have put above it."""

    time: float
    sigmas: float
    rise: float
    borderline: bool
    links: tuple[anomalies.Suspect, ...]


class Prediction(Result):
    """`average` holds the summary at each time. Delays are one way; round-trip input adds `rtt_ms`."""

    summary: str
    routing: str
    quantity: str
    measured_paths: int
    all_paths: int
    noise: float
    average: Rows
    anomalies: tuple[Anomaly, ...]
    contradictions: tuple[Contradiction, ...]
    paths: Rows | None
    dated: bool = detail()
    screened: bool = detail()  # whether any time had enough before it to be tested for an anomaly

    @property
    def table(self) -> str:  # type: ignore[override]
        return "average" if self.paths is None else "paths"


@dataclass(frozen=True, eq=False)
class Forecast:
    """The summary and, from row `first` on, the wanted sums of links, on the additive scale."""

    kriging: Kriging
    predicted: Predicted
    summary: np.ndarray
    summary_margin: np.ndarray
    paths: np.ndarray
    path_margins: np.ndarray

    def alarms(self, starts: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each time's rise, its score, and whether it is flagged.

        The unmeasured links blur the score, so the threshold is eased by their share of the summary's variation.
        """
        rise, spread = anomalies.rises(self.summary, starts)
        unseen = float(np.median(self.predicted.summary.moving.clip(0)))
        blur = np.sqrt(unseen / (unseen + self.summary.var() + 1e-300))
        return rise, rise / spread, rise / spread > threshold * (1 - min(_MOST_ALLOWANCE, 0.6 * blur))


def forecast(
    model: Model,
    measured: Observed,
    weights: np.ndarray,
    confidence: float,
    sums: csr_array | None = None,
    first: int = 0,
    widening: tuple[float, float] = (1.0, 1.0),
) -> Forecast:
    """`sums` has a row of path weights for each value wanted besides the summary."""
    matrix = model.routing.matrix
    if len(measured.index) * matrix.shape[1] > MAX_MEASURED_CELLS:
        raise UsageError(
            f"{len(measured.index):,} measured paths over {matrix.shape[1]:,} links are too many: measure fewer"
        )
    sums = csr_array((0, len(weights))) if sums is None else sums
    kriging, link_weights, rows = Kriging(model, measured), weights @ matrix, sums @ matrix
    predicted = kriging.run(link_weights, rows, first)
    # What a measured path shows beyond the links is its own, and needs no predicting.
    own, seen = model.own[measured.index], np.isfinite(measured.values)
    shown = np.nan_to_num(predicted.residuals) * own / kriging.noise
    known = seen * own**2 / kriging.noise
    summary = predicted.links @ link_weights + weights @ model.offsets + shown @ weights[measured.index]
    summary_own = weights**2 @ model.own - known @ weights[measured.index] ** 2
    of_measured = sums[:, measured.index]
    paths = predicted.links[first:] @ rows.T + sums @ model.offsets + shown[first:] @ of_measured.T
    paths_own = sums @ model.own - known[first:] @ of_measured.T
    rounding = 1e-7 * np.abs(kriging.centres).mean()
    summary_margin = widening[0] * predicted.margin(predicted.summary, summary_own, confidence) + rounding
    return Forecast(
        kriging,
        predicted,
        summary,
        summary_margin,
        paths,
        widening[1] * predicted.margin(predicted.paths, paths_own, confidence) + rounding,
    )


def widening_from(
    history: Measurements, measured: Measurements, weights: np.ndarray, confidence: float
) -> tuple[float, float]:
    """How much wider a learned model's intervals must be to hold the last third of a history that it did not see."""
    cut = 2 * len(history.times) // 3
    model = learn_model(history.keep_times(slice(cut)))
    known = model.routing.paths.find(history.paths)
    later = history.keep_times(slice(cut, None)).keep_paths(np.flatnonzero(known >= 0))
    used = later.paths.find(measured.paths)
    if not np.isfinite(later.values[:, used[used >= 0]]).any():
        return 2.0, 2.0
    truth = observe(model.routing, later, both_ways=False)
    probes = observe(model.routing, later.keep_paths(used[used >= 0]), both_ways=False)
    weights, paths = weights[known >= 0], len(model.routing.paths)
    guess = forecast(model, probes, weights, confidence, identity(paths))
    misses = truth.values - guess.paths[:, truth.index]
    ratios = np.abs(misses / guess.path_margins[:, truth.index])
    # The summary has few misses, and they share their level, so their size is itself uncertain.
    summary_ratios = np.nan_to_num(misses) @ weights[truth.index] / guess.summary_margin
    quantile = stdtrit(max(2, len(misses) / 2), (1 + confidence) / 2)
    return max(1.0, float(quantile * np.sqrt(np.mean(summary_ratios**2)))), float(np.nanquantile(ratios, confidence))


def identity(size: int) -> csr_array:
    return csr_array((np.ones(size), np.arange(size), np.arange(size + 1)), shape=(size, size))


def predict(
    model: Model,
    measurements: Measurements,
    weights: np.ndarray,
    name: str,
    asked: Asked,
    widening: tuple[float, float] = (1.0, 1.0),
    notes: tuple[str, ...] = (),
) -> Prediction:
    routing, quantity, times = model.routing, measurements.quantity, measurements.times
    has_links = routing.basis != BASIS
    both_ways = quantity == "rtt_ms" and has_links
    everything = observe(routing, measurements, both_ways=both_ways)
    on_route = ~np.isin(everything.index, model.off_route)
    measured = everything.keep(np.flatnonzero(on_route)) if on_route.any() else everything
    first, count = max(0, len(times) - (asked.last or len(times))), len(routing.paths)
    if asked.each_path and (len(times) - first) * count > MAX_PATH_ROWS:
        raise UsageError(
            f"{count:,} paths at {len(times) - first:,} times are over {MAX_PATH_ROWS:,} rows: ask for fewer times with --last"
        )
    sums, back = (
        identity(count) if asked.each_path else None,
        routing.paths.find(routing.paths.reversed()) if both_ways else None,
    )
    if sums is not None and back is not None:
        sums = csr_array(vstack([sums, sums + sums[back]]))
    made = forecast(model, measured, weights, asked.confidence, sums, first, widening)
    starts = anomalies.window_starts(times, asked.window)
    rise, score, flagged = made.alarms(starts, asked.threshold)
    rows = np.flatnonzero(flagged & (np.arange(len(times)) >= first))
    blamed = (
        anomalies.blame(made.kriging, made.predicted.links, rows, starts, weights @ routing.matrix)
        if has_links
        else [()] * len(rows)
    )
    one_way = 0.5 if quantity == "rtt_ms" and not has_links else 1.0
    changed = _changed(made, measured) if has_links else ()
    return Prediction(
        summary=name,
        routing=routing.basis,
        quantity=quantity,
        measured_paths=len(everything.index),
        all_paths=count,
        noise=float(np.sqrt(model.dynamics.noise)),
        average=_average(made, weights, quantity, one_way, times, first, back),
        anomalies=tuple(
            Anomaly(
                time=float(times[row]),
                sigmas=float(score[row]),
                rise=one_way * float(rise[row]),
                borderline=bool(score[row] <= asked.threshold),
                links=links,
            )
            for row, links in zip(rows, blamed, strict=True)
        ),
        contradictions=model.contradictions + changed,
        paths=_each_path(made, everything, quantity, one_way, times[first:], back) if asked.each_path else None,
        dated=measurements.dated,
        screened=bool((starts >= 0).any()),
        notes=(*routing.notes, *measurements.notes, *notes, *_notes(model, measurements, starts, changed, has_links)),
    )


def _estimates(values: np.ndarray, margins: np.ndarray, quantity: Quantity, factor: float = 1.0) -> Estimates:
    return Estimates(*(factor * natural(end, quantity).ravel() for end in (values, values - margins, values + margins)))


def _average(
    made: Forecast,
    weights: np.ndarray,
    quantity: Quantity,
    one_way: float,
    times: np.ndarray,
    first: int,
    back: np.ndarray | None,
) -> Rows:
    values, margins, model = made.summary[first:], made.summary_margin[first:], made.kriging.model
    if quantity == "loss":  # the summary of the paths' losses, and not the loss of their summary
        values, margins = values.copy(), margins.copy()
        for row, links in enumerate(made.predicted.links[first:]):
            paths = model.routing.total(links) + model.offsets
            values[row] += weights @ (-np.expm1(-paths) - paths)
            margins[row] *= np.average(np.exp(-paths.clip(0)), weights=np.abs(weights))
    lowest, highest = (
        (0, weights.sum() if quantity == "loss" else np.inf) if (weights >= 0).all() else (-np.inf, np.inf)
    )
    ends = [one_way * end.clip(lowest, highest) for end in (values, values - margins, values + margins)]
    columns = {"loss" if quantity == "loss" else "delay_ms": Estimates(*ends)}
    if quantity == "rtt_ms" and (back is None or ((back >= 0).all() and np.allclose(weights, weights[back], atol=0))):
        columns["rtt_ms"] = Estimates(*(2 * end for end in ends))
    return Rows(time=times[first:], **columns)


def _each_path(
    made: Forecast, measured: Observed, quantity: Quantity, one_way: float, times: np.ndarray, back: np.ndarray | None
) -> Rows:
    paths = made.kriging.model.routing.paths
    count, names = len(paths), np.array(paths.names, dtype=object)
    values, margins = made.paths, made.path_margins
    seen = np.zeros((len(times), count), dtype=bool)
    seen[:, measured.index] = np.isfinite(measured.values[-len(times) :])
    columns = {
        "loss" if quantity == "loss" else "delay_ms": _estimates(
            values[:, :count], margins[:, :count], quantity, one_way
        )
    }
    if quantity == "rtt_ms":
        round_trips = values[:, -count:] if back is None else np.where(back >= 0, values[:, -count:], np.nan)
        columns["rtt_ms"] = _estimates(round_trips, margins[:, -count:], quantity)
    ends = {"source": names[paths.sources].tolist() * len(times), "target": names[paths.targets].tolist() * len(times)}
    return Rows(time=np.repeat(times, count), **ends, **columns, measured=seen.ravel())


def _changed(made: Forecast, measured: Observed) -> tuple[Contradiction, ...]:
    """Paths that disagree with the others at some times, far beyond what they usually do."""
    misses = np.nan_to_num(made.predicted.residuals)
    limit = np.maximum(8 * np.sqrt(made.kriging.noise), TOLERANCE * np.median(np.abs(made.kriging.centres)))
    steps = np.abs(misses - misses[:3].mean(axis=0))  # against the start, since a lasting change moves the mean
    sizes = np.nan_to_num(steps / np.sqrt(made.kriging.redundancy.clip(1e-6)) / limit) * np.isfinite(measured.values)
    worst = (sizes > 1) & (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-3)) & (made.kriging.redundancy > 1e-3)
    return tuple(
        Contradiction(
            source=measured.paths.ends(path)[0],
            target=measured.paths.ends(path)[1],
            finding="changed",
            since=float(measured.times[worst[:, path].argmax()]),
        )
        for path in np.flatnonzero(worst.sum(axis=0) >= min(3, len(misses)))
    )


def _notes(
    model: Model, measurements: Measurements, starts: np.ndarray, changed: tuple[Contradiction, ...], has_links: bool
) -> list[str]:
    notes = []
    if contradictions := model.contradictions + changed:
        named = ", ".join(dict.fromkeys(f"{found.source} → {found.target}" for found in contradictions[:4]))
        notes.append(
            f"The measurements contradict the routing, at {named}{' and others' * (len(contradictions) > 4)}. Check these routes before relying on the predictions."
        )
    elif has_links and np.sqrt(model.own.max()) > TOLERANCE * np.abs(model.routing.total(model.link_means)).mean():
        notes.append(
            "The measurements contradict the routing throughout: no link values give all the paths' means. The intervals allow for that scatter."
        )
    if measurements.quantity == "loss" and (total := int((measurements.values > MOST_LOSS).sum())):
        notes.append(
            f"{total:,} values of over {MOST_LOSS:.0%} loss were taken as {MOST_LOSS:.0%}; a path that is down says little of its links."
        )
    if has_links and model.dynamics.noise_basis == "none" and len(measurements.times) > 1:
        notes.append(
            "No measured path can be checked against others, so they are taken as exact; --noise says otherwise."
        )
    if len(starts) > 1 and (starts < 0).all():
        notes.append(
            "No time has enough measurements in the window before it to be tested for an anomaly; see --window."
        )
    return notes
