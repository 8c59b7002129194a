"""Whether a file is an edge list, an adjacency list, CAIDA's AS relationships, or only resembles them."""

import re
from collections import Counter
from itertools import islice, pairwise

from pathsure.readers.format import Match
from pathsure.readers.graphs.form import SAMPLE_ROWS, SPACES, data_lines, find_form, head_lines, split
from pathsure.readers.graphs.header import TITLE_ROWS, has_two_kinds, named_roles
from pathsure.readers.source import Source
from pathsure.readers.tabular import is_number

_LOOKALIKES = {
    "a Pajek network": r"(?im)^\*vertices\s+\d",
    "a DIMACS graph": r"(?m)^p (sp|max|min) \d+ \d+\s*$",
    "a list of Python tuples": r"(?m)(^\[?\(.+,.+\),? *\n){2}",
}


def lookalike(source: Source) -> str | None:
    """The name of a form whose lines would split into two cells that are not a link."""
    return next((name for name, pattern in _LOOKALIKES.items() if re.search(pattern, source.head[:2000])), None)


def looks_like_edges(source: Source) -> Match:
    if re.search(r"(?im)^#\s*((un)?directed graph|FromNodeId)", source.head[:2000]):
        return Match.SURE
    if source.head.lstrip()[:1] in ("", "{", "[", "<") or (form := find_form(source)) is None:
        return Match.NO
    if lookalike(source) or has_two_kinds(form.header):
        return Match.POSSIBLE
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


def looks_like_adjacency(source: Source) -> Match:
    """Only colons or NetworkX's heading tell an adjacency list from paths, or from links with their weights."""
    if re.match(r"#.*\n# GMT .*\n#.*\n", source.head) and "{" not in source.head:
        return Match.SURE
    lines = [line for _, line in islice(data_lines(source), SAMPLE_ROWS)]
    rows = [re.fullmatch(r"\s*([^\s:]+) ?:((?:[\s,]+[^\s,:]+)*)\s*", line) for line in lines]
    if len(rows) < 2 or not all(rows):
        return Match.NO
    nodes, neighbours = {row[1] for row in rows if row}, {n for row in rows if row for n in re.split(r"[\s,]", row[2])}
    return Match.LIKELY if len(nodes) == len(rows) and nodes & neighbours else Match.POSSIBLE


def could_be_adjacency(source: Source) -> Match:
    """Each row begins with a new node, and the cells after its second could be more of that node's neighbours."""
    form = None if source.head.lstrip()[:1] in "{[<" else find_form(source)
    if form is None or form.header or "time" in form.columns or form.columns["target"] != 1 or lookalike(source):
        return Match.NO
    rows: dict[str, list[str]] = {}
    for _, line in data_lines(source, form.skip):
        node, *others = split(line, form.separator) or [""]
        if node in rows or len(set(others)) < len(others) or "*" in others:
            return Match.NO
        rows[node] = others
    return Match.LIKELY if len(rows) > 2 and _are_neighbours(rows) else Match.NO


def _are_neighbours(rows: dict[str, list[str]]) -> bool:
    lists = [others for others in rows.values() if others]
    ends, later = {*rows, *(others[0] for others in lists)}, [cell for others in lists for cell in others[1:]]
    if not later or len({others[-1] for others in lists}) == 1:  # as of paths to one target
        return False
    known = sum(cell in ends for cell in later) / len(later)
    varied = len(set(later)) + 1 >= 0.8 * len({others[0] for others in lists if others[1:]})
    ragged = len(set(map(len, rows.values()))) > 1
    if not all(cell.isdecimal() and len(cell) < 19 for cell in (*ends, *later)):
        return known >= 0.5 and not any(map(is_number, later))
    # Small whole weights are often the numbers of nodes too, so rows of one length must show more.
    ids, more = set(map(int, ends)), set(map(int, later))
    if ragged:
        return known >= 0.5 or (len(rows) > TITLE_ROWS and varied and max(more) >= max(ids) / 2)
    if not varied or any(node in others for node, others in rows.items()):
        return False
    fills_gaps = max(ids | more) - min(ids | more) < len(ids | more) and max(ids) - min(ids) >= len(ids)
    same_range = len(rows) > SAMPLE_ROWS and min(more) >= min(ids) and 0.9 <= max(more) / max(ids) <= 1.1
    return known == 1 or fills_gaps or same_range


def looks_like_as_rel(source: Source) -> Match:
    head = source.head
    named = re.search(r"(?im)^#.*(clique|as.rel|source:topology)", head[: head.rfind("#") + 200])
    if "-1" not in head and not named:
        return Match.NO
    codes = Counter(
        re.findall(r"(?m)^[\d.]+[|\t,;][\d.]+[|\t,;](-1|0|1|2)(?:[|\t,;][a-z,]*)?$", re.sub('[" ]', "", head))
    )
    if not codes:
        return Match.NO
    if named:
        return Match.SURE
    every_row = codes.total() >= head.count("\n") - head.count("#") - 2
    # Between commas, and with no word from CAIDA, -1 and 1 are as likely a signed network's weights.
    usual = "|" in head or (codes["0"] and ("\t" in head or not codes["1"]))
    return Match.LIKELY if every_row and codes["-1"] and usual else Match.NO
