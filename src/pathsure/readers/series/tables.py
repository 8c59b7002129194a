"""What the series readers share: opening a table, and choosing its columns."""

from collections.abc import Iterable

import numpy as np

from pathsure.data.values import not_counts
from pathsure.errors import UsageError
from pathsure.readers.series.columns import KNOWN
from pathsure.readers.source import Source
from pathsure.readers.tabular import Table, read_table, text_of

Column = str | int


def open_table(source: Source | Table, *columns: Column | None) -> Table:
    if isinstance(source, Table):
        return source
    return read_table(source.name, text_of(source), (*KNOWN, *header_names(columns)))


def header_names(columns: Iterable[Column | None]) -> list[str]:
    return [column for column in columns if isinstance(column, str) and not column.isdecimal()]


def require_columns(**options: object) -> None:
    for option, column in options.items():
        if not isinstance(column, str | int | None):
            raise UsageError(f"beside a file or a data frame, {option} must be a column's name or number")


def choose(table: Table, column: Column) -> int:
    """A column by its name, or by its number counted from 1."""
    name = str(column)
    if table.find(name) is None and name.isdecimal() and 1 <= int(name) <= table.layout.width:
        return int(name) - 1
    return table.require(name)


def counts_in(table: Table, column: int) -> np.ndarray:
    counts = table.numbers(column)
    if (bad := not_counts(counts)).any():
        row = int(bad.argmax())
        cause = "is missing" if np.isnan(counts[row]) else f"is {counts[row]:g}, not a whole number from zero up"
        raise table.error(row, f"{table.layout.name(column)}: the count {cause}")
    return counts
