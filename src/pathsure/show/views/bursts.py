from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from pathsure.data.result import Rows
from pathsure.show.view import Axis, Block, Chart, Facts, Series, Table, View, describe
from pathsure.show.words import Figure, count, duration, listing, number, percent, plural
from pathsure.subjects.bursts.result import CLEAR_BELOW, Bursts

Speller = Callable[[float], Figure]

_PATTERNS = {"year": "%Y", "month": "%Y-%m", "week": "%Y-%m-%d", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:%M"}
_PATTERNS |= {"minute": "%Y-%m-%d %H:%M", "second": "%Y-%m-%d %H:%M:%S"}
_NOUNS = {"events": "events", "shares": "batches", "counts": "batches", "terms": "documents"}
_TIMELINE_ROWS = 40
_CHARTED_BURSTS = 1000


def time_speller(dated: bool, unit: str | None, zone: tzinfo = UTC) -> Speller:
    """Times to no finer a unit than the data have."""

    def spell(time: float) -> Figure:
        if not dated:
            return Figure(f"{time:.8g}", float(time))
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(time))
        return Figure(moment.astimezone(zone).strftime(_PATTERNS[unit or "second"]), float(time))

    return spell


def time_axis(dated: bool) -> Axis:
    return Axis("", "time") if dated else Axis("time")


def _chance(bound: float) -> Figure:
    return Figure("< 0.1%" if bound < 0.001 else "likely" if bound >= 1 else f"≤ {percent(bound, 2)}", float(bound))


def timeline(title: str, names: Sequence[str], bursts: Sequence[Any], dated: bool, caption: str) -> Chart:
    """A bar for each burst, the earliest at the top."""
    order = sorted(range(len(bursts)), key=lambda at: -bursts[at].start)
    bars = [Series("", [bursts[at].start, bursts[at].end], [names[at]] * 2, "line+points") for at in order]
    return Chart(title, time_axis(dated), Axis("", "category"), bars, caption=caption)


@describe.register
def _bursts(result: Bursts) -> View:
    columns = result.bursts.columns
    daily = result.activity is not None and (result.resolution or _shortest_batch(result)) >= 23 * 3600
    spell = time_speller(result.dated, result.period or ("day" if daily else None), result.zone)
    heaviest_first = np.argsort(-columns["weight"], kind="stable")
    outer = heaviest_first[columns["level"][heaviest_first] == 1]
    clear = outer[columns["chance"][outer] < CLEAR_BELOW]
    counted = {"shares": "hits", "terms": "documents"}.get(result.kind, "events")
    owner = "term" if result.kind == "terms" else ""
    table = burst_table("Bursts, heaviest first", result.bursts, heaviest_first, spell, counted, owner)
    blocks = [*_charts(result, clear if len(clear) else outer), _facts(result), table]
    return View("Bursts", _answer(result, outer, clear, spell), blocks)


def _shortest_batch(result: Bursts) -> float:
    return 0.0 if result.kind == "events" or result.activity is None else float(np.diff(result.activity.times).min())


def span(burst: Any, spell: Speller) -> str:
    start, end = spell(burst.start), spell(burst.end)
    return f"since {start}" if burst.open else f"in {start}" if start == end else f"from {start} to {end}"


def _answer(result: Bursts, outer: np.ndarray, clear: np.ndarray, spell: Speller) -> str:
    whole = f"{count(result.n)} {_NOUNS[result.kind]}"
    if not len(outer):
        return f"No burst in {whole}: nothing ran at {number(result.scale)} times its usual rate for long enough."
    if not len(clear):
        return f"No clear burst in {whole}: the {plural(len(outer), 'weak one')} found could be chance."
    weak = f" (and {len(outer) - len(clear):,} that could be chance)" if len(outer) > len(clear) else ""
    found = f"{plural(len(clear), 'clear burst')} in {whole}{weak}"
    top = [result.bursts[at] for at in clear[:3]]
    if result.kind == "terms":
        return f"{found}, led by {listing([f'“{burst.term}” {span(burst, spell)}' for burst in top])}."
    which = "it" if len(outer) == 1 else "the heaviest"
    ran = "has run" if top[0].open else "ran"
    return f"{found}: {which} {ran} {span(top[0], spell)}, at {number(top[0].rate_ratio, 2)} times the overall rate."


def _facts(result: Bursts) -> Facts:
    facts = {}
    if result.kind == "events" and result.base_rate:
        gap = 1 / result.base_rate
        facts["overall rate"] = f"one event every {duration(gap) if result.dated else number(gap)}"
    elif result.base_rate is not None:
        shares = result.kind == "shares"
        facts["overall rate"] = f"{percent(result.base_rate)} hits" if shares else f"{number(result.base_rate)} a batch"
    if result.resolution:
        facts["tick of the clock"] = duration(result.resolution) if result.dated else number(result.resolution)
    if result.period:
        facts["batches"] = f"one a {result.period}".replace("a hour", "an hour")
    if result.dated:
        facts["time zone"] = str(result.zone)
    return Facts(facts | {"automaton": f"scale {number(result.scale)}, gamma {number(result.gamma)}"})


def burst_table(title: str, bursts: Rows, order: np.ndarray, spell: Speller, counted: str, owner: str = "") -> Table:
    """`owner` names the column that says whose burst each is."""
    rows = (
        [
            *([str(getattr(burst, owner))] if owner else []),
            count(burst.level),
            spell(burst.start),
            Figure(spell(burst.end) + " (open)" * bool(burst.open), float(burst.end)),
            number(burst.weight),
            count(burst.events),
            number(burst.rate_ratio, 2, "×"),
            _chance(burst.chance),
        ]
        for burst in map(bursts.__getitem__, order)
    )
    columns = [owner] * bool(owner) + ["level", "start", "end", "weight", counted, "rate", "by chance"]
    return Table(title, columns, rows, total=len(order))


def _charts(result: Bursts, outer: np.ndarray) -> Iterator[Block]:
    if result.activity is None:
        if top := [result.bursts[at] for at in outer[:_TIMELINE_ROWS]]:
            caption = "Each bar spans the time when the term was in a raised share of the documents."
            yield timeline("The heaviest bursts", [burst.term for burst in top], top, result.dated, caption)
        return
    columns, activity = result.bursts.columns, result.activity
    rates, axis = activity.rates, Axis("share of hits", "percent") if result.kind == "shares" else Axis("events")
    if result.kind == "events":
        unit, size = _rate_unit(activity.times[-1] - activity.times[0]) if result.dated else ("unit of time", 1)
        rates, axis = rates * size, Axis(f"events per {unit}")
    kept = np.argsort(-columns["weight"], kind="stable")[:_CHARTED_BURSTS]
    moments = np.concatenate([activity.times[:1], columns["start"][kept], columns["end"][kept], activity.times[-1:]])
    steps = np.concatenate([[0], np.ones(len(kept)), -np.ones(len(kept)), [0]])
    order = np.argsort(moments, kind="stable")
    yield Chart(
        "Rate and burst level",
        time_axis(result.dated),
        [axis, Axis("level")],
        [
            Series("rate", activity.times, rates, "steps"),
            Series("level", moments[order], np.cumsum(steps[order]), "steps", panel=1),
        ],
        shaded=[(columns["start"][at], columns["end"][at]) for at in outer],
        caption=f"Shaded: the bursts. Each level is {number(result.scale)} times as fast as the one below.",
    )


def _rate_unit(span: float) -> tuple[str, int]:
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    return next((unit for unit in units if span > 20 * unit[1]), ("second", 1))
