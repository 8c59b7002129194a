"""Whether the head of a file holds probes."""

import re
from collections import Counter
from functools import lru_cache

from pathsure.readers.format import Match
from pathsure.readers.probes.columns import KNOWN, find_columns
from pathsure.readers.probes.log.lines import Kind, classify
from pathsure.readers.shapes import shape_of
from pathsure.readers.tabular import sniff

_HINT = re.compile(r"ping|seq=|ttl=|icmp_|xmt/rcv| : [-\[\d]|transmitted|timed out|[=<]\d+ ?ms")
_NOT_TEXT_LINES = re.compile(r'\s*(?:[{<]|\[\s*[\[{"])')
_OF_A_TRACE = re.compile(r"(?i)traceroute|MPLS|\|.*\|")  # the last is a row of WinMTR
_ONLY_START_AND_END = re.compile(r"(?i)\s*start time: *\d.*\s+end time: *\d.*\s*")  # a script's, around a silent ping
_COMMENTS = re.compile(r"(?:\s*(?:#|//).*\n)*\s*")
_LINES = 200


def after_comments(head: str) -> str:
    return _COMMENTS.sub("", head, count=1)


def _is_markup(head: str) -> bool:
    """Whether this is JSON or XML, and so neither a log nor a table."""
    return _NOT_TEXT_LINES.match(after_comments(head)) is not None


def log_match(head: str, tool: str) -> Match:
    return Match.SURE if _tool(head) == tool else Match.NO


@lru_cache(maxsize=8)
def _tool(head: str) -> str | None:
    """ping, fping or irtt."""
    if _is_markup(head):
        return None
    if _opens_with_failure(head) or _ONLY_START_AND_END.fullmatch(head):
        return "ping"
    if not (hint := _HINT.search(head.lower())):  # several times quicker than ignoring case
        return None
    first = hint.string.count("\n", 0, hint.start())
    lines = head.split("\n", first + _LINES)[first : first + _LINES]
    votes: Counter[str] = Counter()
    for text in lines:
        line = classify(shape_of(text))
        telling = line.kind in (Kind.REPLY, Kind.LIST, Kind.TIMEOUT, Kind.ERROR)
        # Other programs print lines much like a header, and prose quotes summaries.
        alone = line.kind == Kind.HEADER or (line.kind == Kind.SUMMARY and not re.search('["|`]', text))
        if telling or (alone and _HINT.search(text.lower())):
            if _OF_A_TRACE.search(text) or (line.kind == Kind.TIMEOUT and re.match(r"\s*\d+\s+\*", text)):
                continue
            votes[line.tool if line.tool in ("fping", "irtt") else "ping"] += 1
            if votes.total() == 3:
                break
    return votes.most_common(1)[0][0] if votes else None


def _opens_with_failure(head: str) -> bool:
    """Windows' header and then a failure: in many languages, such a log has none of the usual words."""
    first, _, rest = head[:1000].lstrip().partition("\n")
    if not first.rstrip().endswith(":") or classify(shape_of(first))[:2] != (Kind.HEADER, "windows"):
        return False
    return classify(shape_of(rest.lstrip().partition("\n")[0])).kind in (Kind.TIMEOUT, Kind.SENTENCE)


def atlas_match(head: str) -> Match:
    is_json = after_comments(head)[:1] in ("[", "{")
    is_ping = '"rcvd"' in head or re.search(r'"type":\s*"ping"', head)
    return Match.SURE if is_json and '"prb_id"' in head and is_ping and '"hop"' not in head else Match.NO


def table_match(head: str) -> Match:
    layout = None if _is_markup(head) else sniff(head, KNOWN)
    columns = layout and find_columns(layout)
    if not columns:
        return Match.NO
    if not columns.named:
        return Match.POSSIBLE
    # With sources and targets it may be a mesh's measurements, and a lone column may be any values.
    return Match.SURE if columns.time is not None and columns.source is None else Match.LIKELY
