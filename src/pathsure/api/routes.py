"""Which of today's best paths will still be best."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pathsure.api.campaigns import load_traces
from pathsure.api.snapshot_files import write_series
from pathsure.data.snapshots import SILENT_NAME, Paths, Snapshots, with_paths
from pathsure.data.traces import Traces
from pathsure.errors import UsageError, require_choice
from pathsure.readers.format import Match
from pathsure.readers.path_names import match_names
from pathsure.readers.path_tables import without_remarks
from pathsure.readers.snapshots import UnknownOrderError, load_snapshots
from pathsure.readers.source import Location, Source, is_location, sources
from pathsure.readers.table import best_match, named
from pathsure.subjects.routes import backtest as backtesting
from pathsure.subjects.routes import clean as cleaning
from pathsure.subjects.routes import forecast as forecasting
from pathsure.subjects.routes.names.resolve import looks_garbled, resolve
from pathsure.subjects.routes.stability import Stability, stability

MOST_STEPS = 60
PathData = Location | Iterable[Iterable[Any]]

_SUGGESTION = (
    "The names look garbled (words dropped, repeated or shuffled), which splits one node into many and breaks "
    "paths. Pass --clean-names."
)


def clean(
    snapshots: Any,
    *,
    paths: PathData | None = None,
    write: Location | None = None,
    undirected: bool = False,
    input_format: str | None = None,
) -> cleaning.Cleaning:
    """Map garbled node names to true ones. Files of paths may stand among the snapshots, or be given as `paths`.

    `write` is a folder for copies of the snapshots and paths with the true name at every mention.
    """
    rows = [] if paths is None else _rows(paths)
    if is_location(snapshots):
        given = Path(paths).resolve() if isinstance(paths, str | os.PathLike) else None
        found = [source for source in sources(snapshots) if source.path.resolve() != given]
        lists = [source for source in found if input_format in (None, "paths") and holds_paths(source)]
        rows += [row for source in lists for row in _rows(source.path)]
        snapshots = [source for source in found if source not in lists]
    if isinstance(snapshots, list) and not snapshots and rows:
        none = np.empty(0, np.int64)
        series = Snapshots([], (), None, np.zeros(1, np.int64), none, none, np.empty(0), True)
    else:
        try:
            series = load_snapshots(snapshots, undirected=undirected, input_format=input_format)
        except UnknownOrderError:  # cleaning works in any order
            series = load_snapshots(snapshots, keep_order=True, undirected=undirected, input_format=input_format)
    _require_graphs(series)
    result = cleaning.clean(*with_paths(*(_matched(series, rows) if series.names else (series, rows))))
    if write is not None:
        write_series(write, result.snapshots, result.paths)
    return result


def forecast(
    snapshots: Any,
    paths: PathData | None = None,
    *,
    horizon: int = 5,
    clean_names: bool = False,
    method: str = "auto",
    keep_order: bool = False,
    undirected: bool = False,
    seed: int = 0,
    input_format: str | None = None,
) -> forecasting.Forecast:
    """The chance that each path is optimal at each of the next `horizon` snapshots.

    `snapshots` are files, a folder, or a list of graphs; `paths` is a file or lists of nodes. For snapshots of
    traces the question is whether each route is in use, and `paths` defaults to the routes of the last one.
    """
    require_choice("method", method, ("auto", "recipe"))
    series, numbered = _load(snapshots, paths, horizon, clean_names, keep_order, undirected, input_format)
    if paths is None:
        if series.used is None:
            raise UsageError("give the paths to forecast with --paths: one a line, from source to target")
        if not len(numbered := series.used[-1]):
            raise UsageError(f"no trace of {series.labels[-1]} reached its target; give --paths")
    if clean_names:
        found = resolve(series, numbered)
        note = cleaning.cleaning_note(series, found)
        series, numbered = replace(found.snapshots, notes=(*series.notes, note)), found.paths
    return forecasting.forecast(series, numbered, horizon, method, np.random.default_rng(seed))


def backtest(
    snapshots: Any,
    paths: PathData | None = None,
    *,
    horizon: int = 5,
    origins: int = 5,
    clean_names: bool = False,
    keep_order: bool = False,
    undirected: bool = False,
    seed: int = 0,
    input_format: str | None = None,
) -> backtesting.Backtest:
    """Forecast from several earlier `origins`, and score each method on the snapshots that followed.

    Without `paths`, each origin is scored on a sample of the paths that were then the best.
    """
    if origins < 1:
        raise UsageError(f"origins is {origins}; give 1 or more")
    series, numbered = _load(snapshots, paths, horizon, clean_names, keep_order, undirected, input_format)
    return backtesting.backtest(series, numbered, horizon, origins, clean_names, np.random.default_rng(seed))


def churn(
    snapshots: Any,
    *,
    clean_names: bool = False,
    keep_order: bool = False,
    undirected: bool = False,
    input_format: str | None = None,
) -> Stability:
    """The links added, removed and repriced at each snapshot, and the core that stays."""
    series, none = _load(snapshots, None, 1, clean_names, keep_order, undirected, input_format)
    return stability(resolve(series, none).snapshots if clean_names else series)


def holds_paths(source: Source) -> bool:
    """Whether a file among snapshots is a list of paths."""
    row, match = best_match(source, ["traces"])
    as_graph = best_match(source, ["graph"])[1]
    return row is not None and row.name == "paths" and (match > as_graph or "path" in source.plain_name.lower())


def _rows(paths: PathData) -> list[list[str]]:
    """A list of paths can look like links or like a table, so only a sure sign makes it anything else."""
    if isinstance(paths, list) and not paths:
        raise UsageError("the list of paths is empty")
    if isinstance(paths, str | os.PathLike) and not Path(paths).is_dir():
        source = Source(paths)
        row, match = best_match(source, ["traces"])
        held = (row if row and match == Match.SURE else named("paths")).read(source)
        if not isinstance(held, Traces) or not len(held):
            raise source.error("holds no paths")
        traces = held
    else:
        traces = load_traces(paths)
        if isinstance(paths, list) and any(isinstance(path, list | tuple) and not path for path in paths):
            raise UsageError("one of the paths has no nodes; leave it out")
    return [[name or SILENT_NAME for name in path] for path in traces.paths()]


def _matched(series: Snapshots, rows: list[list[str]]) -> tuple[Snapshots, list[list[str]]]:
    rows, notes = without_remarks(rows, series.names)
    return replace(series, notes=(*series.notes, *notes)), match_names(rows, series.names)


def _require_graphs(series: Snapshots) -> None:
    if series.used is not None:
        raise UsageError("names are cleaned in snapshots of links, and these are traces")


def _load(
    snapshots: Any,
    paths: PathData | None,
    horizon: int,
    clean_names: bool,
    keep_order: bool,
    undirected: bool,
    input_format: str | None,
) -> tuple[Snapshots, Paths]:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MOST_STEPS:
        raise UsageError(f"horizon is {horizon}; give a whole number of steps from 1 to {MOST_STEPS}")
    rows = [] if paths is None else _rows(paths)
    apart = paths if isinstance(paths, str | os.PathLike) else None
    series = load_snapshots(
        snapshots, keep_order=keep_order, undirected=undirected, input_format=input_format, apart_from=apart
    )
    series, rows = _matched(series, rows)
    known = set(series.names)
    if not clean_names and (alone := [row[0] for row in rows if len(row) == 1 and row[0] not in known]):
        note = (
            f"Paths of one node are optimal, even those that no snapshot names: {len(alone):,}, such as {alone[0]!r}. "
            "If that is several nodes, put | between them."
        )
        series = replace(series, notes=(*series.notes, note))
    series, numbered = with_paths(series, rows)
    if clean_names:
        _require_graphs(series)
    elif series.used is None and looks_garbled(series, numbered):
        series = replace(series, notes=(_SUGGESTION, *series.notes))
    return series, numbered
