"""The report's sections on traces: where the trouble begins, and how much of the network was seen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.api.sections.pings import with_pings
from pathsure.api.sections.routes import FEWEST
from pathsure.api.traces import census, hops
from pathsure.data.trace_probes import with_lost_targets
from pathsure.data.traces import Traces
from pathsure.readers.snapshots import numbers_in
from pathsure.readers.traces.join import join_traces
from pathsure.subjects.hops.routing import LEAST_STAY

_CAMPAIGN_PATHS = 5  # fewer are no campaign
_MOST_LONE_PATHS = 50  # among more, hops are shown only for the paths that were traced again
_MOST_PATHS = 500  # those with the most probes


def findings(pile: Pile) -> Iterator[Finding]:
    by_kind: dict[str, dict[Item, Traces]] = {}
    numbered = Counter(item.source.path.parent for item in pile.of_kind("graph") if numbers_in(item.source.plain_name))
    for item in pile.of_kind("traces"):
        if item.format.name == "paths" and numbered[item.source.path.parent] >= FEWEST:
            pile.skip(item, "seems to list paths for the snapshots beside it; try `pathsure routes forecast --paths`")
            continue
        with pile.attempt(item):
            if isinstance(traces := pile.read(item), Traces):
                by_kind.setdefault(traces.kind, {})[item] = traces
    for held in by_kind.values():
        yield from _sections(pile, list(held), list(held.values()))


def _sections(pile: Pile, items: list[Item], parts: list[Traces]) -> Iterator[Finding]:
    traces = with_lost_targets(join_traces(parts, repeats=True))
    _, pair, repeats = np.unique(
        (traces.source.astype(np.int64) << 32) + traces.target, return_inverse=True, return_counts=True
    )
    shown = (repeats[pair] > 1) | traces.summed if len(repeats) > _MOST_LONE_PATHS else np.ones(len(traces), bool)
    has_delays = bool(traces.summed.any()) or not np.isnan(traces.rtt_ms).all()
    # Without delays, a path is worth a table of its own only if it was traced often enough to show a change.
    shown &= has_delays | (repeats[pair] >= 2 * LEAST_STAY)
    candidates = np.unique(pair[shown])
    probes = np.bincount(pair, np.diff(traces.offsets))
    probes[pair[traces.summed]] = np.inf  # a row of totals stands for many probes
    shown &= np.isin(pair, candidates[np.argsort(-probes[candidates], kind="stable")[:_MOST_PATHS]])
    paths = min(len(candidates), _MOST_PATHS)
    with_hops = traces.kind != "bgp" and paths > 0
    if with_hops:
        with pile.attempt(*items):
            result = hops(traces.take(shown), confidence=pile.confidence, **pile.window)
            if left_out := len(repeats) - paths:
                note = f"{left_out:,} paths with fewer probes are not shown; `pathsure hops` gives them."
                result = replace(result, notes=(*result.notes, note))
            files = np.repeat(np.arange(len(items)), list(map(len, parts)))
            result, pings = with_pings(pile, result, traces.take(shown), items, files[shown])
            yield Finding("hops", [*items, *pings], result)
    if len(repeats) >= _CAMPAIGN_PATHS or not with_hops:
        with pile.attempt(*items):
            yield Finding("census", items, census(parts, confidence=pile.confidence, seed=pile.seed, **pile.window))
