"""Probes from a stream that is still being written."""

from dataclasses import replace
from typing import Protocol

import msgspec
import numpy as np

from pathsure.data.probes import Probes
from pathsure.errors import InputError
from pathsure.readers.format import Match
from pathsure.readers.probes import atlas
from pathsure.readers.probes.building import check_interval, name_sources
from pathsure.readers.probes.columns import KNOWN, NAMES
from pathsure.readers.probes.log.parser import LogParser
from pathsure.readers.probes.recognise import atlas_match, log_match, table_match
from pathsure.readers.probes.table import probes_in
from pathsure.readers.source import HEAD_BYTES, MAX_LINE_BYTES
from pathsure.readers.tabular import Layout, read_rows, sniff
from pathsure.readers.times import DateOrder

PATIENCE_S = 3.0


class Parser(Protocol):
    """Takes whole lines of UTF-8, and returns the probes whose fate has become known."""

    def feed(self, lines: bytes) -> list[Probes]: ...

    def finish(self, rest: bytes = b"") -> list[Probes]: ...


class LiveParser:
    """Takes bytes cut anywhere, and finds their format from the first lines. Its memory does not grow.

    A probe is reported lost once probes sent `patience` seconds after it have been heard of; a reply later than that
    no longer counts.
    """

    def __init__(
        self,
        name: str,
        *,
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        interval: float | None = None,
        patience: float = PATIENCE_S,
    ) -> None:
        check_interval(interval)
        self._name, self._options, self._patience = name, (timezone, date_order, interval), patience
        self._parser: Parser | None = None
        self._held = b""

    def feed(self, data: bytes) -> list[Probes]:
        self._held += data.replace(b"\r", b"")
        lines = self._held[: self._held.rfind(b"\n") + 1]
        if self._parser is None:
            self._parser = self._choose(lines, final=len(lines) > HEAD_BYTES)
        if len(self._held) - len(lines) > MAX_LINE_BYTES:
            raise InputError(self._name, f"has a line of over {MAX_LINE_BYTES >> 20} MiB")
        if self._parser is None or not lines:
            return []
        self._held = self._held[len(lines) :]
        return name_sources(self._parser.feed(lines.removeprefix(b"\xef\xbb\xbf")))

    def finish(self) -> list[Probes]:
        found = []
        if self._parser is None and self._held.strip():
            self._parser = self._choose(self._held, final=True)
            found = self.feed(b"")
        return found + (name_sources(self._parser.finish(self._held)) if self._parser else [])

    def _choose(self, lines: bytes, final: bool) -> Parser | None:
        head = lines[:HEAD_BYTES].decode("utf-8-sig", errors="replace")
        if any(log_match(head, tool) for tool in ("ping", "fping", "irtt")):
            return LogParser(self._name, *self._options, self._patience)
        if atlas_match(head):
            return _AtlasLines(self._name)
        layout = sniff(head, KNOWN)
        enough = Match.POSSIBLE if final or head.count("\n") >= 10 else Match.LIKELY
        if layout is not None and layout.rows and table_match(head) >= enough:
            return _TableRows(self._name, layout, *self._options)
        if final:
            raise InputError(self._name, f"is not in a known format of probes: it begins {head.strip()[:60]!r}")
        return None


class _TableRows:
    def __init__(
        self, name: str, layout: Layout, timezone: str | None, date_order: DateOrder | None, interval: float | None
    ) -> None:
        self._name, self._layout, self._options = name, layout, (timezone, date_order, interval)
        self._lines = 0
        self._next: dict[str, float] = {}

    def feed(self, lines: bytes) -> list[Probes]:
        try:
            table = read_rows(self._name, lines, self._layout, NAMES)
            found = probes_in(table, self._name, *self._options) if len(table) else []
        except InputError as error:
            raise InputError(error.file, error.cause, error.line and error.line + self._lines) from None
        self._layout, self._lines = replace(self._layout, skip=0), self._lines + lines.count(b"\n")
        return [self._continued(probes) for probes in found]

    def _continued(self, probes: Probes) -> Probes:
        """Rows without times are numbered on from those before."""
        if probes.clock == "wall" or probes.time[0] != 0:
            return probes
        time = probes.time + self._next.get(probes.path, 0.0)
        self._next[probes.path] = time[-1] + (self._options[2] or 1.0)
        return replace(probes, time=np.asarray(time))

    def finish(self, rest: bytes = b"") -> list[Probes]:
        return []  # a last line without its line feed was cut


class _AtlasLines:
    """One result a line, as the streaming API gives them."""

    def __init__(self, name: str) -> None:
        self._name, self._decoder = name, msgspec.json.Decoder(atlas.Result, strict=False)

    def feed(self, lines: bytes) -> list[Probes]:
        try:
            return atlas.probes_in(self._decoder.decode_lines(lines))
        except msgspec.DecodeError as error:
            raise InputError(self._name, f"to be followed, it must hold one result a line ({error})") from None

    def finish(self, rest: bytes = b"") -> list[Probes]:
        return self.feed(rest) if rest.rstrip().endswith(b"}") else []
