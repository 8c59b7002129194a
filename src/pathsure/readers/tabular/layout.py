"""What the head of a file says about its table: the separator, the header, where the data begin."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from pathsure.readers.shapes import shape_of
from pathsure.readers.tabular.numbers import MISSING, PROVES_COMMA, PROVES_POINT, UNITS, is_number, plain
from pathsure.readers.times import is_time

ONE_COLUMN = "\x1f"
SPACES = " "
SPACES_OUTSIDE_DATES = " t"  # a date and the time after it stay one cell
_SEPARATORS = ("\t", ";", "|", ",", SPACES_OUTSIDE_DATES, SPACES)
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 200_000
_SPACED_CELL = {
    SPACES: re.compile(r'"([^"]*)"|(\S+)'),
    SPACES_OUTSIDE_DATES: re.compile(r'"([^"]*)"|(\d+[-/.]\d+[-/.]\d+ \d\d?:\S+(?: [AaPp][Mm]\b)?|\S+)'),
}

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Row | None  # the header, if there is one
    units: list[str | None]  # of each column, from its name or a row of units: s, ms, us, ns or %
    skip: int  # lines above the data
    width: int
    rows: list[Row]  # the first rows of data, each of `width` cells
    kinds: list[str]  # what each column holds in those rows: "number", "time", "text" or "empty"

    def find(self, *aliases: str) -> int | None:
        """The column called by the first of these names that one has, whatever its case, punctuation or unit."""
        names = self.names or []
        for alias in map(column_key, aliases):
            for keys in (map(column_key, names), (split_unit(name)[0] for name in names)):
                if alias in (listed := list(keys)):
                    return listed.index(alias)
        return None

    def name(self, column: int) -> str:
        return (self.names and self.names[column]) or f"column {column + 1}"

    @property
    def comment(self) -> str:
        """How a comment among the data begins. A name in the first column may begin with a bare #."""
        return "# " if self.kinds[0] == "text" else "#"

    @property
    def decimal(self) -> str | None:
        """The decimal mark, where the first rows prove one."""
        numeric = [at for at, kind in enumerate(self.kinds) if kind == "number"]
        cells = "\n".join(row[at] for row in self.rows for at in numeric[:200])
        comma, point = (re.search(proof, cells, re.MULTILINE) is not None for proof in (PROVES_COMMA, PROVES_POINT))
        return None if comma == point else "," if comma else "."


def column_key(name: str) -> str:
    """`RTT (ms)` and `rtt_ms` are both `rttms`."""
    return re.sub(r"[\W_]", "", plain(name))


@lru_cache(maxsize=1024)
def split_unit(name: str) -> tuple[str, str | None]:
    """A column's key without its unit, and that unit."""
    words = re.findall(r"[^\W_]+|%", plain(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)))
    if len(words) > 1 and words[-1] in UNITS:
        return "".join(words[: -2 if len(words) > 2 and words[-2] == "in" else -1]), UNITS[words[-1]]
    return column_key(name), UNITS.get(words[0]) if len(words) == 1 else "%" if "%" in words else None


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each row's cells, with the number of its first line, counted from 0. A blank line is a row of no cells."""
    if pattern := _SPACED_CELL.get(separator):
        for number, line in enumerate(lines):
            yield number, [quoted or bare for quoted, bare in pattern.findall(line)] if line[:1] != "#" else [line]
        return
    # A quote in a comment opens nothing.
    reader = csv.reader(
        (line.replace('"', "") if line[:1] == "#" else line for line in lines),
        delimiter=separator,
        skipinitialspace=True,
    )
    number = 0
    for cells in reader:
        yield number, [cell.strip() for cell in cells] if len(cells) != 1 or cells[0].strip() else []
        number = reader.line_num


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> str:
    return (
        "empty" if plain(shape) in MISSING else "number" if is_number(shape) else "time" if is_time(shape) else "text"
    )


def kind_of(cell: str) -> str:
    return _kind_of_shape(shape_of(cell))


def _is_value(cell: str) -> bool:
    return kind_of(cell) in ("number", "time")


def sniff(head: str, known: Collection[str] = ()) -> Layout | None:
    """The layout of the table that begins with this text; None if it holds no row.

    A row of words above numbers or dates is a header. So is a row with one of the `known` column names, which is the
    only way to tell the header of a table of nothing but text.
    """
    lines = head[:_SAMPLE_CHARACTERS].split("\n", _SAMPLE_LINES)
    if len(lines) > _SAMPLE_LINES or (len(head) > _SAMPLE_CHARACTERS and len(lines) > 1):
        lines.pop()
    return _sniff(tuple(line.rstrip("\r") + "\n" for line in lines), frozenset(map(column_key, known)))


@lru_cache(maxsize=16)
def _sniff(lines: tuple[str, ...], known: frozenset[str]) -> Layout | None:
    if hint := re.match(r'"?sep=(.)"?[,;]*$', lines[0], re.IGNORECASE):
        return _try(("\n", *lines[1:]), hint[1], known)[1]
    text = "".join(lines)
    candidates = [ONE_COLUMN, *(separator for separator in _SEPARATORS if separator[0] in text)]
    # A tab and spaces together, or tabs that only align, are white space.
    tried = [_try(lines, separator, known) for separator in candidates]
    return max(tried, key=lambda attempt: attempt[0])[1]


def _try(lines: tuple[str, ...], separator: str, known: frozenset[str]) -> tuple[float, Layout | None]:
    """The layout under this separator, and a score for how much like a table the text then looks."""
    try:
        rows = [(number, cells) for number, cells in split_rows(lines, separator) if any(cells)]
    except csv.Error:
        return -1, None
    body = [(number, cells) for number, cells in rows if not re.match(r"#(?!\w)|#\S*:|%[ %]|//\s", cells[0])]
    if not body:
        return -1, None
    lower = [cells for _, cells in body[len(body) // 2 :]]
    widths = Counter(map(len, lower))
    usual = max(widths, key=lambda width: (widths[width], width))
    kinds = [column_kind(cells[at] for cells in lower if at < len(cells)) for at in range(usual)]
    header, first = _find_header(body, kinds, known)
    names = None if header is None else body[header][1]
    if names is None and first < len(body):
        names = _commented_header(lines[: body[first][0]], separator, kinds, known)

    units = [split_unit(name)[1] for name in names or []]
    if header is not None and first < len(body) and _is_units_row(body[first][1]):
        units = [
            UNITS.get(column_key(cell) or cell) or unit
            for cell, unit in zip(body[first][1] + [""] * len(units), units, strict=False)
        ]
        first += 1
    data = [cells for _, cells in body[first:]]
    width = max(len(names or []), usual)
    if not names or len(names) >= usual:
        width = max(width, *(len(cells) for cells in data if not names or not any(cells[width:])), 0)

    score = sum(len(cells) == usual for cells in data) / len(data) if data else 1.0
    values = sum(kind in ("number", "time") for kind in kinds) / usual
    fits = 0.0 if names is None or len(names) < usual else 1.0 if len(names) == usual else 0.5
    if separator == ONE_COLUMN:
        # Under a header of one cell 12,5 is one number; with no header it is two.
        whole = values == 1 and all(kind_of(cells[0]) != "text" for cells in data[: len(data) // 2 + 1])
        commas = any(re.search(r"\d,\d", cells[0]) for cells in data)
        plain_header = fits and not re.search(r"[,;|\t]", (names or [""])[0])
        uneven = commas and not all("," in cells[0] for cells in data)
        spaced = any(re.fullmatch(r"[\d.]+( [\d.]+)+", cells[0]) for cells in data)
        score = 3.0 if whole and not spaced and (plain_header or (not names and (uneven or not commas))) else 0.9
    elif usual == 1:
        score = -1
    else:
        score += 0.5 * values + 0.6 * fits - 0.01 * _SEPARATORS.index(separator) if separator in _SEPARATORS else 0
        score += 0.6 * any(column_key(name) in known for name in names or []) - {
            SPACES: 0.3,
            SPACES_OUTSIDE_DATES: 0.1,
        }.get(separator, 0)
        score -= 0.5 * (first - (header is not None)) / len(body)

    def padded(cells: list, filler: object = "") -> list:  # type: ignore[type-arg]
        return (cells + [filler] * width)[:width]

    skip = body[first][0] if first < len(body) else len(lines)
    sample = [padded(cells) for cells in data]
    kinds = [column_kind(cells[at] for cells in sample) for at in range(width)]
    return score, Layout(separator, names and padded(names), padded(units, None), skip, width, sample, kinds)


def column_kind(cells: Iterable[str]) -> str:
    kinds = Counter(map(kind_of, cells))
    del kinds["empty"]
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="empty")


def _find_header(body: list[tuple[int, Row]], kinds: list[str], known: frozenset[str]) -> tuple[int | None, int]:
    """The positions of the header and of the first row of data."""
    typed = [at for at, kind in enumerate(kinds) if kind in ("number", "time")]
    rows = [cells for _, cells in body]

    def in_typed(cells: Row) -> list[str]:
        return [cells[at] for at in typed if at < len(cells)]

    def filled(at: int) -> int:
        return sum(cell != "" for cell in rows[at])

    def is_data(cells: Row) -> bool:
        found = {kind_of(cell) for cell in in_typed(cells)}
        return "text" not in found and bool(found - {"empty"}) and (len(cells) > 1 or len(kinds) == 1)

    first = next((at for at, cells in enumerate(rows) if is_data(cells)), len(rows) if typed else 8)
    above = range(min(first, len(rows)))
    matches = [sum(column_key(cell) in known or split_unit(cell)[0] in known for cell in rows[at]) for at in above]
    if any(matches):
        header = max(above, key=lambda at: (matches[at], filled(at) if typed else 0, -at))
        return header, header + 1
    if not typed:
        return None, next((at for at in above if len(rows[at]) >= len(kinds) and filled(at) > (len(kinds) > 1)), 0)

    def is_header(at: int) -> bool:
        cells = in_typed(rows[at])
        worded = not any(map(_is_value, cells)) or (kinds[0] == "time" and rows[at][0].isalpha() and at == first - 1)
        used = sum(kind != "empty" for kind in kinds)
        return worded and (2 * filled(at) > used or rows[at][0] == "") and not _is_units_row(rows[at], at > 0)

    if headers := [at for at in above if is_header(at)]:
        header = max(headers, key=lambda at: (filled(at), at))
        return header, header + 1
    # A row that is partly numbers is data, so that its other cells are refused and not passed over.
    return None, next(
        (at for at in above if len(rows[at]) >= len(kinds) and any(map(_is_value, in_typed(rows[at])))), first
    )


def _is_units_row(cells: Row, possible: bool = True) -> bool:
    keys = [column_key(cell) or cell.strip("()[]") for cell in cells]
    return possible and any(key in UNITS for key in keys) and not any(map(_is_value, cells))


def _commented_header(above: tuple[str, ...], separator: str, kinds: list[str], known: frozenset[str]) -> Row | None:
    """A header written as the last comment above the data, as in `# time rtt`."""
    last = next((line for line in reversed(above) if line.strip()), "")
    if not last.startswith("#") or ":" in last:
        return None
    names = next(split_rows([last.lstrip("# ")], separator))[1]
    plausible = len(kinds) > 1 or any(column_key(name) in known for name in names)
    return names if plausible and len(names) == len(kinds) and not any(map(_is_value, names)) else None
