"""What every analysis of probes shares: loading, joining files, time windows, and running on each path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from pathsure.api.reading import read_sources, reading_notes
from pathsure.data.probes import Probes
from pathsure.data.traces import Traces
from pathsure.data.windows import Window
from pathsure.errors import UsageError
from pathsure.progress import track
from pathsure.readers.probes.join import join_probes
from pathsure.readers.probes.memory import to_probes
from pathsure.readers.source import is_location, sources
from pathsure.readers.times import DateOrder
from pathsure.readers.window import When, parse_window
from pathsure.show.words import listing, path_name
from pathsure.units import seconds

T = TypeVar("T")

KINDS = ("probes", "traces")


class Options(TypedDict, total=False):
    """The keywords of every analysis of probes; `from_` is the command line's `--from`."""

    input_format: str | None
    from_: When
    to: When
    per: str | None
    timezone: str | None
    date_order: DateOrder | None
    interval: str | float | None


@dataclass(frozen=True)
class Paths(Generic[T]):
    """One item for each path and window. `notes` are about the reading, and `broken` counts files that failed in it."""

    items: list[T]
    notes: tuple[str, ...] = ()
    broken: int = 0


def window_of(options: Options) -> Window:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise UsageError(f"unknown option {', '.join(sorted(unknown))}")
    get = options.get
    return parse_window(get("from_"), get("to"), get("per"), get("timezone"), get("date_order"))


def reader_options(options: Options) -> dict[str, Any]:
    interval = options.get("interval")
    spacing = None if interval is None else seconds(interval, "--interval")
    return {"timezone": options.get("timezone"), "date_order": options.get("date_order"), "interval": spacing}


def load_paths(data: Any, **options: Unpack[Options]) -> Paths[Probes]:
    """From files or folders, `Probes`, `Traces`, a data frame, or an array of delays with NaN for lost."""
    window = window_of(options)
    if is_location(data):
        found = sources(data)
        held, unread = read_sources(found, KINDS, options.get("input_format"), **reader_options(options))
        paths = join_files([(source.name, content) for source, content in held])
        broken = sum(failure.broken for failure in unread)
        return in_windows(Paths(paths, tuple(reading_notes(found, unread)), broken), window)
    if options.get("input_format") is not None:
        raise UsageError("input_format applies only to files")
    paths = data.to_probes() if isinstance(data, Traces) else to_probes(data, **reader_options(options))
    return in_windows(Paths(paths), window)


def join_files(held: Sequence[tuple[str, list[Probes] | Traces]]) -> list[Probes]:
    """The paths in these (file name, content) pairs. A path that spans several files is one path."""
    paths = join_probes([(name, content) for name, content in held if not isinstance(content, Traces)])
    if traces := [content for _, content in held if isinstance(content, Traces)]:
        from pathsure.readers.traces.join import join_traces

        paths += join_traces(traces, repeats=True).to_probes()
    return paths


def in_windows(paths: Paths[Probes], window: Window) -> Paths[Probes]:
    """A path that the window does not fit, or leaves empty, is left out with a note, unless all are."""
    pieces: list[Probes] = []
    left_out: list[tuple[str, str]] = []
    for probes in paths.items:
        try:
            cuts = window.cut(probes.time, probes.clock)
            if not cuts:
                raise UsageError("no probe lies between --from and --to")
        except UsageError as error:
            left_out.append((probes.path, str(error)))
            continue
        pieces += [replace(probes.take(which), window=label, zone=window.zone) for label, which in cuts]
    if not pieces:
        raise UsageError(": ".join(left_out[0]) if left_out else "the input holds no probes")
    return replace(paths, items=pieces, notes=(*paths.notes, *(f"Left out {path}: {why}." for path, why in left_out)))


def each_path(
    data: Any, analyse: Callable[[Probes], T], *, scheduler: str | None = None, **options: Unpack[Options]
) -> Paths[T]:
    """`analyse` on each path and window of `data`. The notes include those that the readers left on the paths."""
    paths = data if isinstance(data, Paths) else load_paths(data, **options)
    notes = grouped_notes(paths.items, "notes")
    return Paths([analyse(probes) for probes in track(paths.items, "Paths")], (*paths.notes, *notes), paths.broken)


def grouped_notes(rows: Sequence[Any], field: str = "caveats") -> list[str]:
    """Each sentence in the rows' `field` once, after the paths and windows that it is about unless that is all."""
    names_of: dict[str, list[str]] = {}
    for row in rows:
        for note in dict.fromkeys(getattr(row, field)):
            names_of.setdefault(note, []).append(path_name(row))
    return [note if len(names) == len(rows) else f"{listing(names)}: {note}" for note, names in names_of.items()]
