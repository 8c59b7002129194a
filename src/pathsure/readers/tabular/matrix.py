"""Rows of numbers, with or without a header and a first column of names or dates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pathsure.errors import InputError
from pathsure.readers.tabular.layout import Row
from pathsure.readers.tabular.numbers import is_number
from pathsure.readers.tabular.rows import Text, file_rows
from pathsure.readers.tabular.table import Table, read_table

_LABEL_COLUMNS = ("time", "timestamp", "date", "datetime", "epoch", "index", "name")


class Matrix(NamedTuple):
    values: NDArray[np.float64]  # NaN for an empty or `nan` cell
    column_names: Row | None
    row_names: Row | None
    table: Table  # for `table.error(row, cause)`


def read_matrix(name: str, data: Text) -> Matrix:
    table = read_table(name, data, known=_LABEL_COLUMNS, keep_empty=True)
    if any(cells.has_nulls() or not cells.dtype.is_float() for cells in table.frame):
        table = _checked(table, data)
    layout = table.layout
    label = layout.find(*_LABEL_COLUMNS) if layout.width > 1 else None
    if label is None and layout.width > 1 and (layout.kinds[0] in ("text", "time") or (layout.names or ["?"])[0] == ""):
        label = 0
    # A named column without a single number, such as remarks, is no part of the matrix.
    numeric = [at for at in range(layout.width) if at != label and not _is_remarks(table, at)]
    if not numeric:
        raise InputError(name, "there is no column of numbers")
    columns = [table.numbers(at) for at in numeric]
    # A separator at the end of every row makes no column.
    if len(columns) > 1 and np.isnan(columns[-1]).all() and not (layout.names and layout.names[-1]):
        columns.pop()
    names = layout.names and [layout.names[at] for at in numeric[: len(columns)]]
    return Matrix(np.column_stack(columns), names, None if label is None else table.texts(label), table)


def _is_remarks(table: Table, column: int) -> bool:
    named = bool(table.layout.names and table.layout.names[column])
    return named and table.layout.kinds[column] == "text" and not any(map(is_number, table.texts(column)))


def _checked(table: Table, data: Text) -> Table:
    """Refuse short rows and drop blank lines; a row of bare separators is a row of missing values."""
    widths = np.array([len(cells) for _, cells in file_rows(table.name, data, table.layout)])
    widths = widths[: len(table)] if table.records is None else widths[table.records]
    usual = int(np.median(widths[widths > 0]).round())
    short = (widths > 0) & (widths < min(usual, table.layout.width))
    if short.any():
        row = int(short.argmax())
        raise InputError(
            table.name, f"this row has {widths[row]} cells, where others have {usual}", line=table.line(row)
        )
    return table.keep(widths > 0)
