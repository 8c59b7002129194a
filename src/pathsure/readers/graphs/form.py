"""What the head of an edge list says about it: the separator, the header, and what each column holds."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from pathsure.readers.format import Match
from pathsure.readers.source import HEAD_BYTES, Source
from pathsure.readers.tabular import column_key, is_number
from pathsure.readers.times import is_time

SPACES = " "
SAMPLE_ROWS = 60
TITLE_ROWS = 8
WIDEST_UNNAMED = 5
# A third column of whole numbers this large holds Unix times, unless they are as round as capacities are.
EARLIEST_TIME, ROUND = 100_000_000, 100_000

_NOUN = "(node|vertex|page|url|host|router|asn?|ip|name|id|address|user)*"
_ROLES = {
    "source": re.compile(f"{_NOUN}(source|src|from|origin|start|tail|sender|citing|parent|a|1){_NOUN}"),
    "target": re.compile(f"{_NOUN}(target|dst|dest|destination|to|end|head|receiver|cited|child|b|2){_NOUN}"),
    "weight": re.compile("(link|edge|igp|ospf)?(weight|w|cost|metric|value|count|length|distance|ospf|igp)"),
    "latency": re.compile("(latency|delay)(ms)?"),
    "time": re.compile(
        "(unix|event|link)?(time|timestamp|ts|t|date|datetime|day|when|created|createdat|epoch)s?(utc)?"
    ),
}
_QUOTED_OR_BARE = re.compile(r'"([^"]*)"|(\S+)')


@dataclass(frozen=True)
class Form:
    separator: str
    skip: int  # lines above the data
    columns: dict[str, int]  # the position of "source", "target" and any of "weight", "latency" and "time"
    width: int
    rows: tuple[list[str], ...]  # the first rows of data
    header: tuple[str, ...] = ()
    directed: bool = True
    notes: tuple[str, ...] = ()

    @property
    def bare_comments(self) -> bool:
        """Whether any line that begins with # is a comment. Among names that are text, a space must follow."""
        return self.separator == SPACES or all(row[0].isdecimal() for row in self.rows[:3])

    @property
    def is_matrix(self) -> bool:
        """Whether the first two columns are probably not nodes, but two of many columns of numbers."""
        cells = [cell for row in self.rows[:TITLE_ROWS] for cell in row[1:20]]
        adjacency = len(self.rows) == self.width > 2 and set(cells) <= {"0", "1"}
        wide = self.width > WIDEST_UNNAMED and all(map(is_number, cells))
        return (adjacency or wide) and "source" not in named_roles(list(self.header))

    def without_times(self) -> "Form":
        return replace(self, columns={role: at for role, at in self.columns.items() if role != "time"})


def head_lines(source: Source) -> list[str]:
    lines = source.head.split("\n")
    return lines[:-1] if len(source.head_bytes) == HEAD_BYTES and len(lines) > 1 else lines


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [quoted or bare for quoted, bare in _QUOTED_OR_BARE.findall(line)]
    if separator == "|" or '"' not in line:
        cells = [cell.strip() for cell in line.split(separator)]
    else:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    cells = [cell[1:-1] if re.fullmatch('"[^"]*"', cell) else cell for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_form(source: Source, third: str | None = None) -> Form | None:
    """None if no line holds two names. `third` may say that a third column without a header is the "time"."""
    lines = head_lines(source)
    body = list(islice(((number, line) for number, line in enumerate(lines) if not _is_comment(line)), SAMPLE_ROWS))
    headed = (mark for _, line in body[:TITLE_ROWS] for mark in "|\t;," if "source" in named_roles(split(line, mark)))
    separator = next(headed, None) or find_separator([line for _, line in body[len(body) // 3 :]])
    rows = [(number, cells) for number, line in body if (cells := split(line, separator))]
    if not any(len(cells) > 1 for _, cells in rows):
        return None
    first, header, notes = _find_header(rows, separator)
    data = tuple(cells for _, cells in rows[first:])
    skip = rows[first][0] if data else len(lines)
    comments = [line for line in lines[:skip] if line[:1] in ("#", "%")]
    width = max(len(header), Counter(map(len, data)).most_common(1)[0][0] if data else 2, 2)
    if not header and comments and "source" in named_roles(named := split(comments[-1].lstrip("#% "), separator)):
        header = named if len(named) == width else []
    columns = named_roles(header)
    if "source" not in columns:
        unused = [at for at in range(width) if at not in columns.values() and (not header or any(header[at : at + 1]))]
        columns |= dict(zip(("source", "target"), unused if len(unused) > 1 else (0, 1), strict=False))
    if not header:
        columns |= _unnamed_roles(data, separator, third)
    undirected = any(re.match(r"(?i)[#%\s]*(undirected\b|sym\s)", line) for line in comments)
    return Form(separator, skip, columns, width, data, tuple(header), not undirected, notes)


def _is_comment(line: str) -> bool:
    """Also true of an empty row. A name may begin with #, as in `#python,#numpy`."""
    text = line.strip()
    return not text.strip(',;|"\t ') or bool(re.match(r'"?(sep=.|[#%]([\s#%]|\d|[^|,;]*$|.*:)|//\s)', text))


def find_separator(lines: list[str]) -> str:
    def usual(mark: str) -> bool:
        return sum(mark in line.strip() for line in lines) > 0.7 * len(lines)

    spaced = [line.split() for line in lines]
    if usual("|"):
        return "|"
    if usual("\t"):
        return SPACES if all(cell.isdecimal() for cells in spaced for cell in cells) else "\t"
    if usual(";"):
        return ";"
    if not usual(","):
        return SPACES
    # Names that hold commas, as in "Perth,+Australia12 Darwin,+Australia7 2", or weights with a decimal comma.
    if all(len(cells) == 3 and is_number(cells[2]) and "," not in (cells[0][-1], cells[1][-1]) for cells in spaced):
        by_comma = [split(line, ",") for line in lines]
        if all("," not in cells[0] + cells[1] for cells in spaced):
            return SPACES
        return "," if all(len(cells) == 2 or is_number(cells[-1]) for cells in by_comma) else SPACES
    return ","


def named_roles(cells: list[str]) -> dict[str, int]:
    keys = [column_key(cell) for cell in cells]
    # Two nodes may well be called a and b, or 1 and 2, so those words need a noun beside them.
    roles = {
        role: next((at for at, key in enumerate(keys) if words.fullmatch(key) and key not in ("a", "b", "1", "2")), -1)
        for role, words in _ROLES.items()
    }
    if min(roles["source"], roles["target"]) < 0:
        roles["source"] = roles["target"] = -1
    return {role: at for role, at in roles.items() if at >= 0}


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _find_header(rows: list[tuple[int, list[str]]], separator: str) -> tuple[int, list[str], tuple[str, ...]]:
    """Where the data begin among the rows, the header above them, and a note of lines that were taken for titles."""
    top, lower = [cells for _, cells in rows[:TITLE_ROWS]], [cells for _, cells in rows[len(rows) // 2 :]]
    names = {cell for _, cells in rows[1:] for cell in cells}
    width = Counter(map(len, lower)).most_common(1)[0][0]
    for at, cells in enumerate(top):
        sentence = separator == SPACES and len(cells) > width  # such as "Links from January to May"
        if "source" in (roles := named_roles(cells)) and not sentence and not any(map(_is_value, cells)):
            # Among nodes called node3 or "to", a row of "node1 node2" or "from to" is a link.
            others = {_stem(cell) for _, other in rows if other != cells for cell in other}
            if not {_stem(cells[roles["source"]]), _stem(cells[roles["target"]])} <= others:
                return at + 1, cells, ()
    typed = [at for at in range(width) if all(_is_value(cells[at]) for cells in lower if len(cells) == width)]

    def is_data(cells: list[str]) -> bool:
        if len(cells) < 2 or (len(cells) != width and not set(cells[:2]) & names and not all(map(_is_value, cells))):
            return False
        shown = [cells[at] for at in typed if at < len(cells)]
        return not shown or any(map(_is_value, shown))

    first = next((at for at, cells in enumerate(top) if is_data(cells)), 0)
    if not first:
        return 0, [], ()
    note = f"The links begin at line {rows[first][0] + 1}; {' '.join(top[first - 1])[:40]!r} above them is a heading."
    return first, top[first - 1] if len(top[first - 1]) == width else [], (note,)


def _unnamed_roles(rows: tuple[list[str], ...], separator: str, third: str | None) -> dict[str, int]:
    def cells(at: int) -> list[str]:
        return [row[at] for row in rows if len(row) > at]

    def holds_times(column: list[str]) -> bool:
        if column and all(cell.partition(".")[0].isdecimal() for cell in column):
            whole = [int(cell.partition(".")[0][:30]) for cell in column]
            return min(whole) >= EARLIEST_TIME and any(number % ROUND for number in whole)
        return bool(column) and all(is_time(cell) and not is_number(cell) for cell in column)

    if third == "time" or holds_times(cells(2)):
        return {"time": 3 if holds_times(cells(3)) and not holds_times(cells(2)) else 2}
    # Between spaces, a third word is refused as a weight: it would more likely be part of a name.
    numeric = any(map(is_number, cells(2))) or (separator == SPACES and any(c[0] != "{" for c in cells(2) if c))
    return ({"weight": 2} if numeric else {}) | ({"time": 3} if holds_times(cells(3)) else {})


def looks_like_edges(source: Source) -> Match:
    if re.search(r"(?im)^#\s*((un)?directed graph|FromNodeId)", source.head[:2000]):
        return Match.SURE
    if source.head.lstrip()[:1] in ("", "{", "[", "<") or (form := find_form(source)) is None:
        return Match.NO
    if "source" in named_roles(list(form.header)):
        return Match.LIKELY
    rows = [
        line.split(None if form.separator == SPACES else form.separator) for line in head_lines(source)[form.skip :]
    ]
    pairs = [(row[0].strip(), row[1].strip()) for row in rows if len(row) > 1]
    regular = sum(len(row) == form.width for row in form.rows) >= 0.9 * len(form.rows)
    if len(pairs) < 3 or form.width > len(form.columns) or not regular:
        return Match.POSSIBLE
    if any(is_number(cell) and not cell.isdecimal() for pair in pairs[:SAMPLE_ROWS] for cell in pair):
        return Match.POSSIBLE
    # In a graph some names stand on both sides. A histogram or a series has a first column that only rises.
    sources, targets = map(set, zip(*pairs, strict=True))
    rising = all(a.isdecimal() and b.isdecimal() and (len(a), a) < (len(b), b) for (a, _), (b, _) in pairwise(pairs))
    shared = len(sources & targets)
    return Match.LIKELY if shared > (0.7 * len(pairs) if rising else 0) else Match.POSSIBLE


def looks_like_as_rel(source: Source) -> Match:
    head = source.head
    codes = Counter(re.findall(r"(?m)^[\d.]+[|\t][\d.]+[|\t](-1|0|1|2)(?:\|[a-z,]+)?$", head))
    if not codes:
        return Match.NO
    if re.search(r"(?im)^#.*(clique|as.rel|source:topology)", head):
        return Match.SURE
    every_row = codes.total() >= head.count("\n") - head.count("#") - 2
    return Match.LIKELY if every_row and codes["-1"] and (codes["0"] or "|" in head) else Match.NO
