"""Values, one a line or in a column, and histograms of them."""

from dataclasses import replace

import numpy as np

from pathsure.data.values import Values
from pathsure.errors import InputError
from pathsure.readers.series.columns import histogram_columns, of_kind, value_columns
from pathsure.readers.series.tables import Column, choose, counts_in, open_table
from pathsure.readers.source import Source
from pathsure.readers.tabular import Table


def read_values(source: Source | Table, *, column: Column | None = None) -> Values:
    table = open_table(source, column)
    if column is not None:
        return Values.of(table.numbers(choose(table, column)))
    candidates = value_columns(table.layout) or [0]
    if len(table) == 1 and table.layout.names is None:  # a list typed on one line
        return Values.of(np.concatenate([table.numbers(at) for at in candidates]))
    if len(candidates) == 2 and table.layout.names is None:
        # The first rows of a histogram may run 1, 2, 3 like row numbers; a gap further down tells them apart.
        for value, count in (candidates, candidates[::-1]):
            steps = np.diff(table.numbers(value))
            if steps[0] == steps.min() == 1 < steps.max():
                return read_histogram(table, column=value + 1, counts=count + 1)
    if len(candidates) > 1:
        names = ", ".join(table.layout.name(at) for at in candidates[:8])
        raise InputError(
            table.name,
            f"several columns hold numbers ({names}): choose one with --column, "
            "and for a histogram name the column of counts with --counts",
        )
    return Values.of(table.numbers(candidates[0]))


def read_histogram(source: Source | Table, *, column: Column | None = None, counts: Column | None = None) -> Values:
    table = open_table(source, column, counts)
    layout = table.layout
    value, count = (None if given is None else choose(table, given) for given in (column, counts))
    order = [at for at in histogram_columns(layout) or of_kind(layout, "number") if at not in (value, count)]
    if len(order) != (value is None) + (count is None) and (value is None or count is None):
        raise InputError(
            table.name, "a histogram has a column of values and one of counts: name them with --column and --counts"
        )
    value, count = order[0] if value is None else value, order[-1] if count is None else count
    sample = Values.of(table.numbers(value), counts_in(table, count))
    note = f"Read as a histogram, with values in {layout.name(value)} and their counts in {layout.name(count)}."
    return replace(sample, notes=(note,))


def read_table_of_values(source: Source | Table, column: Column | None, counts: Column | None) -> Values:
    """A histogram if `counts` is named or the table is one, unless `column` picks its counts as the sample."""
    table = open_table(source, column, counts)
    found = histogram_columns(table.layout)
    if counts is not None or (found and (column is None or (table.layout.names and choose(table, column) == found[0]))):
        return read_histogram(table, column=column, counts=counts)
    return read_values(table, column=column)
