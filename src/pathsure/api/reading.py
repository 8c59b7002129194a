"""Reading files without analysing them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pathsure.errors import InputError
from pathsure.readers.source import Location, Locations, Source, sources
from pathsure.readers.table import recognise
from pathsure.threads import in_threads


@dataclass(frozen=True)
class Unread:
    """`broken` tells a file of the wanted kind that failed from one that is of another kind altogether."""

    error: InputError
    broken: bool

    @property
    def note(self) -> str:
        return f"Left out {self.error}."


def read(file: Location, *, kind: str | None = None, input_format: str | None = None, **options: Any) -> Any:
    """What one file holds: a list of `Probes` (one for each path), `Traces`, a `Graph`, and so on.

    The format is recognised from the content. `kind` settles files that could hold several things, such as two
    columns of numbers. `options`, such as `timezone`, go to the format's reader.
    """
    source = Source(file)
    return recognise(source, [kind] if kind else None, input_format).read(source, **options)


def try_reading(source: Source, kinds: Collection[str], input_format: str | None = None, **options: Any) -> Any:
    """What `source` holds, or `Unread`."""
    row = None
    try:
        row = recognise(source, kinds, input_format)
        return row.read(source, **options)
    except InputError as error:
        return Unread(error, broken=row is not None)


def read_sources(
    found: Sequence[Source], kinds: Collection[str], input_format: str | None = None, **options: Any
) -> tuple[list[tuple[Source, Any]], list[Unread]]:
    """A bad file that the user named is an error. One that merely lies in a named folder is left out."""
    contents = in_threads(lambda source: try_reading(source, kinds, input_format, **options), found, "Reading")
    outcomes = list(zip(found, contents, strict=True))
    unread = [content for content in contents if isinstance(content, Unread)]
    for source, content in outcomes:
        if isinstance(content, Unread) and not source.in_folder:
            raise content.error
    if len(unread) == len(found):
        raise max(unread, key=lambda failure: failure.broken).error
    return [(source, content) for source, content in outcomes if not isinstance(content, Unread)], unread


def reading_notes(found: Sequence[Source], unread: Sequence[Unread]) -> list[str]:
    return [*(note for source in found for note in source.notes), *(failure.note for failure in unread)]


def read_all(
    files: Locations, kinds: Collection[str], input_format: str | None = None, **options: Any
) -> tuple[list[tuple[Source, Any]], list[str]]:
    """Each file with what it holds, and notes for the result."""
    found = sources(files)
    held, unread = read_sources(found, kinds, input_format, **options)
    return held, reading_notes(found, unread)
