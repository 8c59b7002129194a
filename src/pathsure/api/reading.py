"""Reading files without analysing them."""

from collections.abc import Collection
from typing import Any

from pathsure.errors import InputError
from pathsure.readers.source import Location, Locations, Source, sources
from pathsure.readers.table import recognise
from pathsure.threads import in_threads


def read(file: Location, *, kind: str | None = None, input_format: str | None = None, **options: Any) -> Any:
    """What one file holds: a list of `Probes` (one for each path), `Traces`, a `Graph`, and so on.

    The format is recognised from the content. `kind` settles files that could hold several things, such as two
    columns of numbers. `options`, such as `timezone`, go to the format's reader.
    """
    source = Source(file)
    return recognise(source, kind and [kind], input_format).read(source, **options)


def read_all(
    files: Locations, kinds: Collection[str], input_format: str | None = None, **options: Any
) -> tuple[list[tuple[Source, Any]], list[str]]:
    """Each file with what it holds, and notes for the result.

    A bad file that the user named is an error. One that merely lies in a named folder is left out, with a note.
    """

    def read_one(source: Source) -> Any:
        try:
            return recognise(source, kinds, input_format).read(source, **options)
        except InputError as error:
            if not source.in_folder:
                raise
            return error

    found = sources(files)
    outcomes = list(zip(found, in_threads(read_one, found, "Reading"), strict=True))
    errors = [outcome for _, outcome in outcomes if isinstance(outcome, InputError)]
    if len(errors) == len(found):
        raise errors[0]
    notes = [note for source in found for note in source.notes] + skipped_notes(errors)
    return [(source, outcome) for source, outcome in outcomes if not isinstance(outcome, InputError)], notes


def skipped_notes(errors: list[InputError]) -> list[str]:
    return [f"Left out {error}." for error in errors]
