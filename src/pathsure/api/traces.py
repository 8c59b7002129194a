"""How much of the network a campaign saw, and where on a path the trouble begins."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np

from pathsure.api.campaigns import TraceData, load_traces
from pathsure.api.probing import Options, grouped_notes, reader_options, window_of
from pathsure.data.trace_probes import clock_of, with_lost_targets
from pathsure.data.traces import Traces
from pathsure.data.windows import Window
from pathsure.errors import UsageError, require_choice, require_confidence, require_count
from pathsure.progress import track
from pathsure.readers.source import Location, Source
from pathsure.readers.traces import aliases as alias_files

if TYPE_CHECKING:
    from pathsure.subjects.census.results import Census, Method
    from pathsure.subjects.hops.results import Hops

MOST_AHEAD = 1_000_000_000
UNUSED_INTERVAL = "--interval is for logs without a clock, and these traces have times of their own"


def census(
    data: TraceData,
    *,
    method: Method = "leave-one-out",
    more_sources: int | None = None,
    more_targets: int | None = None,
    aliases: Location | Mapping[str, str] | Iterable[Iterable[str]] | None = None,
    source_from: str | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> Census:
    """Estimate how many nodes and links there are, beside those that the traces saw, and what more would add.

    `data` is files or folders, `Traces`, or paths as lists of nodes. `aliases` merges interfaces into routers: a file,
    a mapping from interface to router, or groups of interfaces. `source_from` is a pattern that finds the source in
    the name of a file that names none. With `per`, the result's `windows` hold a census of each.

    >>> result = census([["s", "a", "b", "t"], ["s", "a", "b"], ["s", "a", "u"]])
    >>> result.nodes.seen, result.nodes.total.value
    (5, 6.0)
    """
    from pathsure.subjects.census.census import take_census
    from pathsure.subjects.census.results import Method

    require_choice("method", method, get_args(Method))
    require_confidence(confidence)
    require_count("--more-sources", more_sources, 0, MOST_AHEAD)
    require_count("--more-targets", more_targets, 0, MOST_AHEAD)
    require_count("--seed", seed, 0)
    routers, window = routers_from(aliases), window_of(options)
    traces = _load(data, options, source_from=source_from, repeats=False)
    if routers is not None and routers.keys().isdisjoint(traces.names):
        traces = traces.noting("The aliases name nothing that the traces saw, so each interface counts as a router.")

    def count(some: Traces, label: str | None = None) -> Census:
        found = take_census(
            some,
            np.random.default_rng(seed),
            method=method,
            more_sources=more_sources,
            more_targets=more_targets,
            aliases=routers,
            confidence=confidence,
        )
        return replace(found, window=label)

    if window == Window(zone=window.zone):
        return count(traces)
    order = np.argsort(traces.time, kind="stable")
    if clock_of(traces.take(order[:1]))[0] == "elapsed" and clock_of(traces)[0] == "wall":
        raise UsageError("some traces have dates and some only --interval, so no window fits both; give them apart")
    pieces = [(label, order[which]) for label, which in window.cut(*reversed(clock_of(traces.take(order))))]
    if not pieces:
        raise UsageError("no trace lies between --from and --to")
    whole = count(traces.take(np.concatenate([chosen for _, chosen in pieces])))
    if window.per is None:
        return whole
    quiet = replace(traces, notes=())
    return replace(whole, windows=tuple(count(quiet.take(chosen), label) for label, chosen in track(pieces, "Windows")))


def hops(
    data: TraceData, *, source_from: str | None = None, confidence: float = 0.95, **options: Unpack[Options]
) -> Hops:
    """Loss and delay at each hop, the hop where loss begins, and the changes of route, for each source and target.

    `data` and `source_from` are as in `census`, and `options` as in `loss`.

    >>> limited = [["s", "a", "b" if trace % 3 else "*", "t"] for trace in range(60)]
    >>> [hop.finding for hop in hops(limited).paths[0].hops]
    ['ok', 'rate-limited', 'ok']
    """
    from pathsure.subjects.hops.paths import path_hops
    from pathsure.subjects.hops.results import Hops

    require_confidence(confidence)
    window = window_of(options)
    traces = _load(data, options, source_from=source_from, repeats=True)
    if traces.kind == "bgp":
        raise UsageError("BGP paths hold no probes, so they show no loss or delay; `pathsure census` reads them")
    paths, left_out = [], {}
    for name, chosen in track(list(_pairs(traces)), "Paths"):
        pair = traces.take(chosen)
        try:
            pieces = window.cut(*reversed(clock_of(pair)))
        except UsageError as error:
            left_out[name] = error
            continue
        for label, which in pieces:
            piece = pair if isinstance(which, slice) else pair.take(which)
            paths.append(path_hops(name, piece, confidence, label, window.zone))
    if not paths:
        raise next(iter(left_out.values()), UsageError("no trace lies between --from and --to"))
    notes = [f"Left out {name}: {why}." for name, why in left_out.items()]
    return Hops(confidence=confidence, paths=tuple(paths), notes=(*grouped_notes(paths), *notes, *traces.notes))


def _load(data: TraceData, options: Options, *, source_from: str | None, repeats: bool) -> Traces:
    reading = reader_options(options)
    spacing = reading.pop("interval")
    traces = load_traces(data, options.get("input_format"), source_from=source_from, repeats=repeats, **reading)
    traces = with_lost_targets(traces) if repeats else traces
    if spacing is None:
        return traces
    if not traces.lacks_clock():
        raise UsageError(UNUSED_INTERVAL)
    return traces.spaced(spacing).noting("Traces without a clock were placed --interval apart.")


def _pairs(traces: Traces) -> Iterator[tuple[str, np.ndarray]]:
    """mtr's totals and single probes do not add up, so a source and target that has both makes two paths."""
    summed = traces.summed
    for name, chosen in traces.pairs().items():
        if summed[chosen].any() and not summed[chosen].all():
            yield from ((name, chosen[~summed[chosen]]), (f"{name} (totals)", chosen[summed[chosen]]))
        else:
            yield name, chosen


def routers_from(aliases: Location | Mapping[str, str] | Iterable[Iterable[str]] | None) -> dict[str, str] | None:
    if aliases is None:
        return None
    if isinstance(aliases, Mapping):
        return alias_files.routers_of((router, interface) for interface, router in aliases.items())
    if isinstance(aliases, str | PathLike):
        return alias_files.routers_of(alias_files.read(Source(aliases)))
    groups: list[Any] = (
        list(aliases) if isinstance(aliases, Iterable) and not hasattr(aliases, "columns") else [aliases]
    )
    if not all(isinstance(group, list | tuple | Set | np.ndarray) for group in groups):
        raise UsageError("give aliases as a file, a mapping from interface to router, or groups of interfaces")
    return alias_files.routers_of(groups)
