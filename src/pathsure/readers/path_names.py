"""Typed paths, matched to the nodes of a network. Only its names tell a separator from part of a name."""

import re
from collections.abc import Iterable

from pathsure.data.addresses import canonical

_SEPARATORS = tuple(map(re.compile, (r"-{1,3}>|=>|→|>", "[,;]", r"\s")))
HEADING = re.compile(r"(?i)(?:(?:path|route|source|src|from|via|hop|node|target|dst|dest|destination|to)s?[\W\d_]*)+")
_FILLER = re.compile(r"[,;]+|sep=.|```\w*")
_MOST_WORDS = 12


def match_names(rows: list[list[str]], names: Iterable[str]) -> list[list[str]]:
    """The rows less any heading or filler, each split and spelled as the network's names suggest."""
    known = set(names)
    if all(map(known.issuperset, rows)):
        return rows
    rows = [row for row in rows if row[0] in known or not _FILLER.fullmatch(" ".join(row))] or rows
    together = "".join(known)
    inside_names = {separator for separator in _SEPARATORS if separator.search(together)}
    addresses = {canonical(name): name for name in known if ":" in name}
    rows = [_respell(_split(row, known, inside_names), known, addresses) for row in rows]
    heading = len(rows) > 1 and known.isdisjoint(rows[0]) and HEADING.fullmatch(" ".join(rows[0]))
    return rows[1:] if heading else rows


def _respell(row: list[str], known: set[str], addresses: dict[str, str]) -> list[str]:
    return [name if name in known else addresses.get(canonical(name), name) for name in row] if addresses else row


def _split(row: list[str], known: set[str], inside_names: set[re.Pattern[str]]) -> list[str]:
    """A separator that some name holds counts only where it makes every node a known one."""
    if known.issuperset(row):
        return row
    line = " ".join(row)
    for separator in _SEPARATORS:
        cells = [name for cell in separator.split(line) if (name := cell.strip(' "'))]
        # Left whole, a line would be a path of one node, which is always optimal.
        better = len(row) == 1 or _count(cells, known) > _count(row, known)
        if cells and (known.issuperset(cells) or (separator not in inside_names and len(cells) > 1 and better)):
            return cells
    split_at_spaces = not any(" " in name for name in row)
    return (split_at_spaces and _joined(row, known)) or row


def _count(row: list[str], known: set[str]) -> int:
    return sum(name in known for name in row)


def _joined(words: list[str], known: set[str]) -> list[str] | None:
    """Names of several words that were split at their spaces, if every word belongs to a known one."""
    names, start = [], 0
    while start < len(words):
        ends = range(min(len(words), start + _MOST_WORDS), start, -1)
        if (end := next((end for end in ends if " ".join(words[start:end]) in known), None)) is None:
            return None
        names.append(" ".join(words[start:end]))
        start = end
    return names
