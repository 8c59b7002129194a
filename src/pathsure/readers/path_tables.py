"""Paths kept in a spreadsheet, where titles and remarks stand among the nodes."""

import csv
import re
from collections.abc import Iterable

from pathsure.readers.path_names import HEADING

_TITLE_ROWS = 8
_REMARKS = re.compile(r"(?i)(remark|note|comment|description|label)s?|((path|route)[\W_]*)?(id|no\.?|name)")


def without_remarks(rows: list[list[str]], names: Iterable[str]) -> tuple[list[list[str]], tuple[str, ...]]:
    """The rows less any title and columns that hold no nodes, and a note of each."""
    known = set(names)
    if all(map(known.issuperset, rows)) or (table := _cells(rows, known)) is None:
        return rows, ()
    spaced = any(" " in name for name in known)

    def has_nodes(cells: Iterable[str]) -> bool:
        return any(cell in known or known.issuperset(re.split(r"\s*(?:-*>|→|[,;\s])\s*", cell)) for cell in cells)

    first = next((at for at, cells in enumerate(table[:_TITLE_ROWS]) if has_nodes(cells)), 0)
    head = next((at for at in reversed(range(first)) if any(map(HEADING.fullmatch, table[at]))), None)
    titled = all(not any(cells[1:]) for cells in table[:first])
    start = head + 1 if head is not None else first if titled else 0
    header, body = [] if head is None else table[head], table[start:]
    left_out = {
        at
        for at, heading in enumerate(header)
        if _REMARKS.fullmatch(heading)
        or not (HEADING.fullmatch(heading) or has_nodes(cells[at] for cells in body if at < len(cells)))
    }
    paths, remarks = [], []
    for cells in body:
        # A path that runs past the header has pushed its remark along.
        last = len(cells) - 1
        dropped = left_out if len(cells) <= len(header) else left_out - {len(header) - 1}
        worded = " " in cells[last] and not spaced and last > 1
        if (worded or (dropped != left_out)) and not has_nodes(cells[last:]):
            dropped = dropped | {last}
        remarks += [cell for at, cell in enumerate(cells) if cell and at in dropped]
        paths.append([cell for at, cell in enumerate(cells) if cell and at not in dropped])
    if not start and not remarks:
        return rows, ()
    notes = [f"Rows above the paths were read as headings, from {table[0][0][:40]!r} on."] * bool(start)
    notes += [f"Cells such as {cell[:40]!r} were read as remarks, not nodes: {len(remarks):,}." for cell in remarks[:1]]
    return [path for path in paths if path], tuple(notes)


def _cells(rows: list[list[str]], known: set[str]) -> list[list[str]] | None:
    """The rows as a CSV, if that is what most of them are."""
    lines = [" ".join(row) for row in rows]
    mark = max(",;", key=lambda mark: sum(mark in line for line in lines))
    if 2 * sum(mark in line for line in lines) < len(lines):
        return None
    table = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))] for line in lines
    ]
    as_cells, as_given = (sum(cell in known for row in form for cell in row) for form in (table, rows))
    return None if as_cells < as_given and any(mark in name for name in known) else table
