"""Rows of the reader table: samples of values, and streams of events."""

from collections.abc import Callable

from pathsure.readers.format import Format, Match
from pathsure.readers.series import recognise
from pathsure.readers.series.columns import KNOWN
from pathsure.readers.series.lines import looks_like_dated_lines, looks_like_prose
from pathsure.readers.source import Source
from pathsure.readers.tabular import Layout, sniff


def _table(test: Callable[[Layout], Match]) -> Callable[[Source], Match]:
    def of_source(source: Source) -> Match:
        layout = sniff(source.head, KNOWN)
        return test(layout) if layout and layout.rows else Match.NO

    return of_source


def _row(name: str, kind: str, test: Callable[[Source], Match], reader: str) -> Format:
    return Format(name, kind, test, f"pathsure.readers.series.{reader}")


FORMATS: tuple[Format, ...] = (
    _row("dated-lines", "dated-text", looks_like_dated_lines, "lines:read_dated_lines"),
    _row("dated-text", "dated-text", _table(recognise.match_dated_text), "documents:read_dated_text"),
    _row("words", "words", looks_like_prose, "lines:read_words"),
    _row("histogram", "histogram", _table(recognise.match_histogram), "values:read_histogram"),
    _row("values", "values", _table(recognise.match_values), "values:read_values"),
    _row("batches", "batches", _table(recognise.match_batches), "events:read_batches"),
    _row("events", "events", _table(recognise.match_events), "events:read_events"),
)
