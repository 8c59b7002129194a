"""Traces from files or from memory, as one campaign."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pathsure.api.reading import read_all
from pathsure.data.traces import Traces
from pathsure.errors import InputError, UsageError
from pathsure.readers.source import Locations, is_location
from pathsure.readers.traces.join import join_traces
from pathsure.readers.traces.related import campaigns_among

TraceData = Locations | Traces | Iterable[Traces] | Iterable[Iterable[Any]]


def load_traces(
    data: TraceData,
    input_format: str | None = None,
    *,
    source_from: str | None = None,
    repeats: bool = False,
    **options: Any,
) -> Traces:
    """From files or folders, from `Traces`, or from paths given as lists of nodes. `options` go to the readers."""
    if isinstance(data, Iterator):
        data = list(data)
    if is_location(data):
        found, notes = read_all(data, ["traces"], input_format, **options)
        pings = [source.name for source, held in found if not isinstance(held, Traces)]
        if len(pings) == len(found):
            raise InputError(pings[0], "holds pings, and this needs traces")
        notes += [f"Left out {name}: it holds pings." for name in pings]
        parts = [held for _, held in found if isinstance(held, Traces)]
        traces = join_traces(parts, source_from, repeats=repeats)
        if not repeats and (count := len(campaigns_among(parts, [None] * len(parts)))) > 1:
            notes.append(
                f"The files seem to hold {count:,} unrelated campaigns, which differ in IP version or date or share no "
                "node, and totals over all describe none. `pathsure report` takes them one at a time."
            )
        return traces.noting(*notes)
    if input_format is not None:
        raise UsageError("input_format applies only to files")
    # A data frame would give its columns, and a record its keys.
    listed = isinstance(data, Iterable) and not hasattr(data, "columns")
    items: list[Any] = list(data) if listed else [data]  # type: ignore[arg-type]
    if not all(isinstance(item, Traces) for item in items):
        if not listed or not all(isinstance(i, Iterable) and not isinstance(i, str | bytes | Mapping) for i in items):
            raise UsageError("give files, Traces, or a list of paths that are each a list of nodes")
        try:
            items = [Traces.from_paths(items)]
        except ValueError as error:
            raise UsageError(str(error)) from error
    if not sum(map(len, items)):
        raise UsageError("there are no traces")
    return join_traces(items, source_from, repeats=repeats)
