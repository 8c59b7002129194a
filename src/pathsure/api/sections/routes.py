"""The report's section for a series of snapshots: churn, the stable core, a backtest and a forecast."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.snapshots import Paths, Snapshots
from pathsure.errors import PathsureError
from pathsure.readers.snapshots import dates_in, load_snapshots, name_pattern, numbers_in

FEWEST = 3
ORIGINS = 3
SHARED_LINKS = 0.3  # of a snapshot's links, those that the next one holds too, if they show one network


def findings(pile: Pile) -> Iterator[Finding]:
    for items in _series(pile):
        # Files that only look like a series are left to the other sections.
        try:
            snapshots = load_snapshots([item.source for item in items], input_format=items[0].format.name)
        except PathsureError:
            continue
        if len(snapshots) >= FEWEST:
            with pile.attempt(*items):
                yield from _findings(pile, items, snapshots)


def _series(pile: Pile) -> list[list[Item]]:
    """Files of one folder and format whose names differ only in their numbers. Traces must be dated."""
    alike: dict[tuple[Path, str, str], list[Item]] = {}
    for item in pile.of_kind("graph", "traces"):
        if numbers_in(item.source.plain_name):
            alike.setdefault((item.source.path.parent, item.format.name, name_pattern(item.source)), []).append(item)
    series = []
    for items in alike.values():
        with suppress(PathsureError):
            if len(items) >= FEWEST and (items[0].format.kind == "graph" or dates_in([item.source for item in items])):
                series.append(items)
    return series


def _findings(pile: Pile, items: list[Item], given: Snapshots) -> Iterator[Finding]:
    from pathsure.api.sections.growth import finding as growth
    from pathsure.subjects.routes.backtest import backtest
    from pathsure.subjects.routes.clean import cleaning_note
    from pathsure.subjects.routes.names.resolve import looks_garbled, resolve
    from pathsure.subjects.routes.stability import stability

    none, snapshots, notes = Paths.of([]), given, []
    if garbled := given.used is None and looks_garbled(given, none):
        found = resolve(given, none)
        snapshots = found.snapshots
        notes = [
            f"The names look garbled, so this section reads them as --clean-names does. {cleaning_note(given, found)}"
        ]
    result = stability(snapshots)
    if result.lost_share is None or 1 - result.lost_share < SHARED_LINKS:
        return
    tested = None
    try:
        tested = backtest(given, none, 5, ORIGINS, garbled, np.random.default_rng(pile.seed))
        notes += tested.notes
    except PathsureError as error:
        notes.append(f"There is no backtest: {error}.")
    yield Finding(
        "routes", items, replace(result, backtest=tested, notes=tuple(dict.fromkeys((*result.notes, *notes))))
    )
    if given.used is None:
        pile.take(items)
        yield from _forecasts(pile, items, given, garbled)
        yield growth(pile, items, snapshots)


def _forecasts(pile: Pile, items: list[Item], given: Snapshots, garbled: bool) -> Iterator[Finding]:
    """One for each list of paths in the snapshots' folder, if it leads through their network."""
    from pathsure.api.routes import forecast, holds_paths

    known = set(given.names)
    for item in pile.of_kind("graph", "traces"):
        if item.source.path.parent == items[0].source.path.parent and holds_paths(item.source):
            with pile.attempt(item):
                result = forecast(given, item.source.path, clean_names=garbled, seed=pile.seed)
                paths = result.paths.columns["path"]
                if 2 * sum(map(known.isdisjoint, paths)) <= len(paths):
                    pile.take([item])
                    yield Finding("routes-forecast", [*items, item], result)
