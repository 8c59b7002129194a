"""What peers share, search for and were found to be worth: a peer, then a file name, a query, or 0 or 1."""

import re
from functools import partial

from pathsure.readers.format import Format, Match
from pathsure.readers.source import Source
from pathsure.readers.tabular import Layout, sniff

PEER_COLUMN = ("peer", "peer_id", "node", "node_id", "user", "user_id", "servent")
VALUE_COLUMNS = {
    "peer-files": ("file", "filename", "files", "title", "item", "artist"),
    "peer-queries": ("query", "queries", "search"),
    "peer-labels": ("label", "good", "useful", "class"),
}
LABEL_WORDS = {"true": 1, "yes": 1, "y": 1, "good": 1, "false": 0, "no": 0, "n": 0, "bad": 0}
_NAMED_LIKE = {"peer-files": r"files|shar|librar", "peer-queries": r"quer|search", "peer-labels": r"label"}
_MEDIA = re.compile(r"\.(mp[34g]|mpeg|m4[av]|ogg|flac|wav|wm[av]|avi|mkv|mov|iso|zip|rar|pdf|epub)$", re.IGNORECASE)


def is_tabbed(head: str) -> bool:
    """Tab-separated text has no quoting: a quotation mark there is part of a name, such as 12" mix."""
    lines = [line for line in head.split("\n", 60)[:60] if line.strip()]
    return 2 * sum("\t" in line for line in lines) >= len(lines)


def _recognise(kind: str, source: Source) -> Match:
    layout = sniff(source.head.replace('"', "") if is_tabbed(source.head) else source.head, PEER_COLUMN)
    if layout is None or layout.width < 2:
        return Match.NO
    if layout.find(*PEER_COLUMN) is not None:
        named = [other for other, aliases in VALUE_COLUMNS.items() if layout.find(*aliases) is not None]
        # A table of nodes and labels may as well belong to a graph.
        if named and (kind != "peer-labels" or layout.find("peer", "peer_id") is not None):
            return Match.SURE if kind in named else Match.NO
    return Match.LIKELY if _usual_kind(layout, source.plain_name.lower()) == kind else Match.POSSIBLE


def _usual_kind(layout: Layout, file_name: str) -> str | None:
    """What a table without telling column names seems to hold."""
    if layout.width > 3 or not layout.rows or layout.kinds[0] == "time" or any(" " in row[0] for row in layout.rows):
        return None
    values = [row[1] for row in layout.rows]
    hinted = [kind for kind, pattern in _NAMED_LIKE.items() if re.search(pattern, file_name)]
    if {value.lower() for value in values} <= {"0", "1", *LABEL_WORDS}:
        return "peer-labels" if layout.width == 2 and "peer-labels" in hinted else None
    if layout.separator != "\t" or layout.kinds[1] != "text":
        return None
    if "peer-queries" in hinted:
        return "peer-queries"
    if hinted == ["peer-files"] or 2 * sum(_MEDIA.search(value) is not None for value in values) > len(values):
        return "peer-files"
    if layout.kinds[0] == "text" and layout.kinds[2:] in (["time"], ["number"]):
        return "peer-queries" if 4 * sum(" " in value for value in values) > len(values) else None
    return None


FORMATS = tuple(
    Format(kind, kind, partial(_recognise, kind), f"pathsure.readers.peers.tables:read_{kind.removeprefix('peer-')}")
    for kind in VALUE_COLUMNS
)
