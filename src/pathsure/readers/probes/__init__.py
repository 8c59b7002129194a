"""Rows of the reader table for probes. Each reader returns a list of `Probes`, one for each path."""

import re
from collections.abc import Callable

from pathsure.readers.format import Format, Match
from pathsure.readers.probes.recognise import after_comments, atlas_match, log_match, table_match
from pathsure.readers.source import Source


def _row(name: str, recognise: Callable[[str], Match], reader: str) -> Format:
    def test(source: Source) -> Match:
        return recognise(source.head)

    return Format(name, "probes", test, f"{__name__}.{reader}")


def _opens_with(pattern: str) -> Callable[[str], Match]:
    return lambda head: Match.SURE if re.match(pattern, after_comments(head), re.DOTALL) else Match.NO


FORMATS = (
    _row("ping", lambda head: log_match(head, "ping"), "log.parser:read"),
    _row("fping", lambda head: log_match(head, "fping"), "log.parser:read"),
    _row("irtt", lambda head: log_match(head, "irtt"), "log.parser:read"),
    _row("irtt-json", _opens_with(r'\{.*(?:"irtt":|"round_trips":)'), "irtt:read"),
    _row("atlas-ping", atlas_match, "atlas:read"),
    _row("scamper-ping", _opens_with(r'(?=[\[{])(?!.*"type": ?"trace).*"ping_sent":'), "scamper:read_json"),
    _row("wartsdump-ping", _opens_with(r"(?:(?:list|cycle)[^\n]*\s*)*ping from \S+ to "), "scamper:read_dump"),
    _row("jc-ping", _opens_with(r'\{(?=.*"destination_ip":).*"responses":'), "jc:read"),
    _row("probes-csv", table_match, "table:read"),
)
