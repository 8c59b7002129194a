"""Tables of event times, of batches, and of dated texts."""

from dataclasses import replace

import numpy as np

from pathsure.data.events import Batches, DatedTexts, Events
from pathsure.errors import InputError
from pathsure.readers.series.columns import CALENDAR, batch_columns, is_clock, of_kind, text_column, time_column
from pathsure.readers.series.tables import Column, choose, counts_in, open_table
from pathsure.readers.source import Source
from pathsure.readers.tabular import Table
from pathsure.readers.times import BadCell, DateOrder, Times, parse_times


def read_events(
    source: Source | Table,
    *,
    column: Column | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
) -> Events:
    table = open_table(source, column)
    time = _time_column(table) if column is None else choose(table, column)
    layout, notes = table.layout, []
    if column is None and layout.width > 1:
        notes.append(
            f"Each row was read as one event, at the time in {layout.name(time)}; --hits names a column of counts."
        )
    return Events(*_times(table, time, timezone, date_order), tuple(notes))


def read_batches(
    source: Source | Table,
    *,
    hits: Column | None = None,
    totals: Column | None = None,
    column: Column | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
) -> Batches:
    table = open_table(source, hits, totals, column)
    layout = table.layout
    time, hit, total = batch_columns(layout) or (time_column(layout), None, None)
    if hits is not None:
        hit, total = choose(table, hits), total if layout.names else None
    time, total = (
        found if given is None else choose(table, given) for found, given in ((time, column), (total, totals))
    )
    if hit is None:
        raise InputError(table.name, "batches need columns called hits and total: name others with --hits and --totals")
    time, total = None if time in (hit, total) else time, None if total == hit else total
    counts, sizes = counts_in(table, hit), None if total is None else counts_in(table, total)
    if sizes is not None and (counts > sizes).any():
        row = int((counts > sizes).argmax())
        raise table.error(row, f"{counts[row]:.0f} hits cannot come out of a total of {sizes[row]:.0f}")
    times = Times(np.arange(1.0, len(table) + 1), False) if time is None else _times(table, time, timezone, date_order)
    whole = "events" if total is None else f"hits out of {layout.name(total)}"
    return Batches(times.seconds, counts, sizes, times.dated, (f"Read as batches: {layout.name(hit)} counts {whole}.",))


def read_dated_text(
    source: Source | Table,
    *,
    column: Column | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
) -> DatedTexts:
    table = open_table(source, column)
    text = text_column(table.layout) if column is None else choose(table, column)
    if text is None:
        raise InputError(table.name, "no column clearly holds text: choose one with --column")
    seconds, dated = _times(table, _time_column(table), timezone, date_order)
    return DatedTexts(seconds, table.series(text), dated)


def read_table_of_events(
    source: Source | Table,
    column: Column | None,
    hits: Column | None,
    totals: Column | None,
    timezone: str | None,
    date_order: DateOrder | None,
) -> Events | Batches | DatedTexts:
    """Whatever the table holds. `column` picks the times, or the text whose terms are wanted."""
    table = open_table(source, column, hits, totals)
    layout, chosen = table.layout, None if column is None else choose(table, column)
    batches = batch_columns(layout)
    if chosen is not None and batches and layout.names and chosen == batches[1]:
        column = chosen = None
    if (
        hits is not None
        or totals is not None
        or (batches and (chosen is None or (layout.names and chosen == batches[0])))
    ):
        return read_batches(table, hits=hits, totals=totals, column=column, timezone=timezone, date_order=date_order)
    text = text_column(layout) if chosen is None else chosen
    wordy = text is not None and layout.kinds[text] == "text" and time_column(layout) not in (None, text)
    return (read_dated_text if wordy else read_events)(table, column=column, timezone=timezone, date_order=date_order)


def _time_column(table: Table) -> int:
    found, numeric = time_column(table.layout), of_kind(table.layout, "number")
    if found is None and len(numeric) != 1 and table.layout.width > 1:
        raise InputError(table.name, "no column clearly holds the times: call it time, or choose it with --column")
    return (numeric or [0])[0] if found is None else found


def _times(table: Table, column: int, timezone: str | None, date_order: DateOrder | None) -> Times:
    """A column of times, with the columns that complete it: the month and day of a year, or a date's time of day."""
    layout = table.layout
    parts = [table.find(part) for part in CALENDAR]
    if column == parts[0] and layout.kinds[column] == "number" and np.nanmin(table.numbers(column)) >= 1000:
        cells = [table.texts(part) if part is not None else ["1"] * len(table) for part in parts]
        return _dates(table, ["-".join(date) for date in zip(*cells, strict=True)], timezone)
    if layout.kinds[column] == "text" and all(
        len(row[column]) in (6, 7) and row[column][4] in "-/" for row in layout.rows
    ):
        return _dates(table, [f"{month}-01" for month in table.texts(column)], timezone)
    bare = layout.kinds[column] == "number" and layout.units[column] is None and column != table.find("date")
    if bare and np.nanmax(table.numbers(column)) < 1e7:
        # Small numbers are in the user's own unit, whatever that is: only their ratios matter here.
        table = replace(table, layout=replace(layout, units=["s"] * layout.width))
    clocks = [at for at in of_kind(layout, "time") if at != column and is_clock(layout, at)]
    clock = clocks[0] if clocks and ":" not in layout.rows[0][column] else None
    return table.times(column, timezone, date_order, clock)


def _dates(table: Table, cells: list[str], timezone: str | None) -> Times:
    try:
        return parse_times(cells, timezone)
    except BadCell as bad:
        raise table.error(bad.row, bad.cause) from None
