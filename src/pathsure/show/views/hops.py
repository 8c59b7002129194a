from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from pathsure.show.view import Axis, Block, Chart, Drawing, Series, Status, Table, View, describe
from pathsure.show.words import count, listing, milliseconds, moment, percent, plural
from pathsure.subjects.hops.results import Hop, Hops, LossOnset, PathHops, Route
from pathsure.subjects.hops.samples import FEW_PROBES

# The paths shown hop by hop: in the terminal, and on a page. The most troubled come first.
_IN_TERMINAL, _ON_PAGE = 5, 40
_OTHER_ROUTES, _ROUTES_DRAWN, _HOPS_DRAWN = 3, 7, 64
_COLOURS = {"ok": "#00664d", "rate-limited": "#b87800", "loss-begins": "#a61c1c", "loss-carried": "#d9776f"}


@describe.register
def _hops(result: Hops) -> View:
    paths = sorted(result.paths, key=lambda path: (-_worst_loss(path), -len(path.route_changes), not path.reached))
    if len(paths) == 1:
        return replace(_path(paths[0]), title=f"Hops: {_name(paths[0])}")
    return View("Hops", _overall(paths), _overview(paths), _status(paths), _advice(paths))


def _lossy(path: PathHops) -> bool:
    return any(route.loss_begins for route in path.routes)


def _worst_loss(path: PathHops) -> float:
    """The most loss that surely carries on."""
    carried = (hop for route in path.routes for hop in route.hops if hop.finding in ("loss-begins", "loss-carried"))
    return max((hop.loss.ends[0] for hop in carried if hop.loss), default=-1.0)


def _name(path: PathHops) -> str:
    return f"{path.path}, {path.window}" if path.window else path.path


def _few_probes(path: PathHops) -> bool:
    return max((hop.sent for hop in path.hops), default=0) < FEW_PROBES


def _status(paths: Sequence[PathHops]) -> Status:
    if any(map(_lossy, paths)):
        return "bad"
    return "good" if all(path.reached and not _few_probes(path) for path in paths) else "unsure"


def _advice(paths: Sequence[PathHops]) -> str:
    return "Send at least 100 probes to each hop, as with `mtr --raw -c 100`." if any(map(_few_probes, paths)) else ""


def _overall(paths: Sequence[PathHops]) -> str:
    lossy, changed = sum(map(_lossy, paths)), sum(bool(path.route_changes) for path in paths)
    unreached = sum(not path.reached for path in paths)
    parts = [f"{lossy:,} show{'s' * (lossy == 1)} loss that carries on" if lossy else "none shows loss that carries on"]
    parts += [f"{changed:,} changed route"] * bool(changed) + [f"{unreached:,} never reached the target"] * bool(
        unreached
    )
    noun = "window" if paths[0].window else "path"
    first = next((route.loss_begins[0] for route in paths[0].routes if route.loss_begins), None)
    worst = f"; on {_name(paths[0])} the loss begins at hop {first.hop} ({first.address})" if first else ""
    return f"Of {plural(len(paths), noun)}, {listing(parts)}{worst}."


def _overview(paths: Sequence[PathHops]) -> Iterator[Block]:
    def row(path: PathHops) -> tuple[str, ...]:
        target = path.hops[-1] if path.reached else None
        begins = sorted({onset.hop for route in path.routes for onset in route.loss_begins})
        return (
            _name(path),
            count(path.traces),
            percent(target.loss) if target else "no answer",
            listing([f"hop {hop}" for hop in begins]),
            count(len(path.route_changes)),
        )

    columns = ("path", "traces", "loss at the target", "loss begins at", "route changes")
    yield Table("Paths", columns, map(row, paths), len(paths))
    for rank, path in enumerate(paths[:_ON_PAGE]):
        yield replace(_path(path), advice="", page_only=rank >= _IN_TERMINAL)
    if len(paths) > _IN_TERMINAL:
        yield "The most troubled paths are shown hop by hop; --format csv gives every hop of every path."


def _path(path: PathHops) -> View:
    return View(_name(path), _answer(path), _path_blocks(path), _status([path]), _advice([path]))


def _answer(path: PathHops) -> str:
    if not path.hops:
        return "No probe was sent."
    troubled = next((route for route in path.routes if route.loss_begins), None)
    answering = [hop for hop in path.hops if hop.lost < hop.sent]
    if troubled:
        end = next(hop for hop in reversed(troubled.hops) if hop.lost < hop.sent)
        places = " and rises at ".join(map(_place, troubled.loss_begins))
        only_end = troubled.loss_begins[0].hop == end.hop and troubled.reached
        parts = [
            f"{'Loss' if troubled.route == path.route else f'On route {troubled.route}, loss'} begins at {places}"
            + (", the target itself, at" if only_end else " and carries on, to")
            + f" {percent(end.loss)}"
            + ("" if only_end else " at the target" if troubled.reached else f" at hop {end.hop}, the last to answer")
        ]
    elif path.reached:
        parts = [f"No hop shows loss that carries on; the target lost {percent(path.hops[-1].loss)}"]
    else:
        parts = [
            f"The target never answered, and {f'nothing after hop {answering[-1].hop}' if answering else 'no hop'} did"
        ]
    if limited := [str(hop.hop) for hop in (troubled or path).hops if hop.finding == "rate-limited"]:
        parts.append(
            f"hops {listing(limited, 4)} seem only to limit their replies"
            if limited[1:]
            else f"hop {limited[0]} seems only to limit its replies"
        )
    if path.route_changes:
        parts.append(
            f"the route changed {'once' if len(path.route_changes) == 1 else plural(len(path.route_changes), 'time')}"
        )
    elif path.load_balanced:
        parts.append("the route is load-balanced" + ", and did not change" * (path.traces >= 10))
    return "; ".join(parts) + "."


def _place(onset: LossOnset) -> str:
    doubt = f"; it may be any of hops {onset.earliest} to {onset.latest}" if onset.earliest < onset.latest else ""
    return f"hop {onset.hop} ({onset.address}{doubt})"


def _path_blocks(path: PathHops) -> Iterator[Block]:
    if not path.hops:
        return
    main, *others = sorted(path.routes, key=lambda route: not route.loss_begins)
    yield _drawing(main)
    yield _table(main, path)
    if path.route_changes:
        yield _changes(path)
    yield from _timeline(path)
    for route in others[:_OTHER_ROUTES]:
        yield replace(_table(route, path), page_only=not route.loss_begins)


def _folded(hops: Sequence[Hop]) -> Iterator[tuple[str, Hop]]:
    """Each hop under its number, with a run of silent ones as one."""
    for _, group in groupby(hops, key=lambda hop: hop.hop if hop.address else None):
        first, *rest = group
        yield f"{first.hop}–{rest[-1].hop}" if rest else count(first.hop), first


def _address(hop: Hop) -> str:
    others = f" +{len(hop.addresses) - 1}{' balanced' * hop.load_balanced}" if len(hop.addresses) > 1 else ""
    return (hop.address or "*") + others


def _table(route: Route, path: PathHops) -> Table:
    title = (
        f"Route {route.route}, taken by {route.traces:,} of {path.traces:,} traces" if path.route_changes else "Hops"
    )
    use_median = any(hop.median_ms for hop in route.hops)
    rows = [
        (label, _address(hop), count(hop.sent), "", "", hop.finding)
        if hop.finding == "silent"
        else (label, _address(hop), count(hop.sent), percent(hop.loss), _delay(hop, use_median), hop.finding)
        for label, hop in _folded(route.hops)
    ]
    return Table(
        title, ("hop", "address", "sent", "loss", f"{'median' if use_median else 'mean'} delay", "finding"), rows
    )


def _delay(hop: Hop, use_median: bool) -> str:
    delay = hop.median_ms if use_median else hop.mean_ms
    return "" if delay is None else milliseconds(delay.value if delay.low is None and delay.high is None else delay)


def _changes(path: PathHops) -> Table:
    rows = (
        (
            f"trace {change.trace:,}" if path.clock == "order" else moment(change.time, path.clock, path.zone),
            f"{change.from_route} to {change.to_route}",
            count(change.hop),
            f"{change.before} to {change.after}",
            milliseconds(change.before_ms),
            milliseconds(change.delay_change_ms),
        )
        for change in path.route_changes
    )
    columns = ("when", "route", "first at hop", "address", "delay before", "change in delay")
    return Table("Route changes", columns, rows, len(path.route_changes))


def _drawing(route: Route) -> Drawing:
    folded = list(_folded(route.hops))[:_HOPS_DRAWN]
    delays = [(hop.median_ms or hop.mean_ms) for _, hop in folded]
    longest = max((delay.value for delay in delays if delay), default=0) or 1
    rows: list[dict[str, Any]] = []
    for (label, hop), delay in zip(folded, delays, strict=True):
        loss = hop.loss if hop.finding != "silent" else None
        name = (
            f"{hop.hostname} ({hop.address})"
            if hop.hostname and hop.hostname != hop.address
            else hop.address or "no reply"
        )
        rows.append(
            {
                "label": label,
                "name": name if len(name) <= 44 else f"{name[:20]}…{name[-23:]}",
                "branches": min(len(hop.addresses), 4) if hop.load_balanced else 1,
                "finding": hop.finding,
                "colour": _COLOURS.get(hop.finding),
                "loss": loss and (loss.value, *loss.ends),
                "loss_text": percent(loss.value) if loss else "",
                "delay": delay.value / longest if delay else 0,
                "delay_text": milliseconds(delay.value) if delay else "",
            }
        )
    caption = "From the source downwards. Circles side by side share the load; whiskers are intervals for the loss."
    return Drawing("The path", "path.svg", {"rows": rows}, caption)


def _timeline(path: PathHops) -> Iterator[Chart]:
    probes = path.target_probes
    if probes is None or path.traces < 10 or np.isnan(probes.rtt_ms).all():
        return
    trace = np.arange(len(probes)) if probes.run is None else probes.run
    when = trace + 1 if path.clock == "order" else probes.time
    routes = np.array(path.route_of_trace)[trace]
    drawn = [route.route for route in path.routes[:_ROUTES_DRAWN]]
    groups = {f"route {number}": routes == number for number in sorted(drawn)} | {
        "other routes": ~np.isin(routes, drawn)
    }
    series = [Series(name, when[mine], probes.rtt_ms[mine], "points") for name, mine in groups.items() if mine.any()]
    axis = {"wall": Axis("time", "time"), "elapsed": Axis("seconds"), "order": Axis("trace")}[path.clock]
    yield Chart("Delay to the target", axis, Axis("ms"), series)
