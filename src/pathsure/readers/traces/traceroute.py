"""The text of traceroute (Linux, BSD, macOS, routers), tracert and tracepath, with any number of traces."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pathsure.data.addresses import canonical
from pathsure.data.traces import SILENT, Numbering, Traces, offsets_of
from pathsure.readers.source import Source
from pathsure.readers.times import DateOrder
from pathsure.readers.traces import TRACE_OPENING, hop_lines
from pathsure.readers.traces.builder import MOST_TTL, note_cut, source_name, tidied, trace_reader
from pathsure.readers.traces.stamps import stamp_times

_OPENING = b"traceroute to "
_HEADER = re.compile(
    rf"\s*{TRACE_OPENING}\s*"
    r"(?P<name>[^\s,]+)(?:\s+[(\[](?P<address>[^\s)\]]+)[)\]])?(?: from (?P<after>[^\s,]+))?"
    r"(?:.*?(?P<most>\d+) hops)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d:\d\d|^\W*1\d{9}(?:\.\d+)?\W*$")
_FROM = re.compile(r"\bfrom: *([^\s,]+)")


@trace_reader
def read(source: Source, *, timezone: str | None = None, date_order: DateOrder | None = None) -> Traces:
    text = TracerouteText(source.name)
    traces = text.read(source.blocks())
    if text.unfinished:
        note_cut(source)
    if text.stamps:
        traces.time[list(text.stamps)] = stamp_times(source, list(text.stamps.values()), timezone, date_order)
    return traces


class TracerouteText:
    """Reads the text block by block. `stamps` then holds, by trace, the line with a clock that stood before it."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.stamps: dict[int, str] = {}
        self._stamp = self._source = ""
        self._count = self._tangled = 0
        self.unfinished = False

    def read(self, blocks: Iterable[bytes]) -> Traces:
        traces = Traces.join([self._parse(block) for block in _whole_traces(blocks)])
        if self._tangled:
            traces = traces.noting(
                f"{self.file_name}: {self._tangled:,} traces were left out because their hop numbers run backwards, "
                "as they do when two programs write to one file."
            )
        return _with_likely_targets(traces)

    def _parse(self, block: bytes) -> Traces:
        text = block.replace(_OPENING, b"\n" + _OPENING) + b"\n"
        hop, node, rtt, flags, spans, others = _scan(text)
        words = [text[start:end].decode() for start, end, _, _ in spans]
        names = Numbering(zip(words, range(len(words)), strict=True))
        hostnames = {word: text[a:b].decode() for word, (_, _, a, b) in zip(words, spans, strict=True) if b > a}

        headers = self._headers(text, others)
        header_rows = np.array([row for row, *_ in headers], np.int64)
        # Without headers, a trace begins wherever the hop numbers start again.
        falls = np.flatnonzero(hop[1:] < hop[:-1]) + 1
        falls = falls[~np.isin(falls, header_rows)]
        if not headers or header_rows[0] > 0:
            before = header_rows[0] if headers else len(hop)
            restarts = falls[(falls < before) & ((hop[falls] <= 1) | (flags[falls] & hop_lines.TRACEPATH == 0))]
            headers = self._unheaded([0, *restarts.tolist()] if before else [], text, others) + headers
            falls = np.setdiff1d(falls, restarts)
        offsets = np.array([*(row for row, *_ in headers), len(hop)], np.int64)
        sources = Numbering()
        source_names = [source_name(source, self.file_name) for _, source, *_ in headers]
        refused = np.zeros(len(headers), bool)
        refused[np.searchsorted(offsets, np.flatnonzero(flags & hop_lines.REFUSED), side="right") - 1] = True
        origin = [names[name] for name in source_names]
        target = [names[canonical(target)] if target else SILENT for _, _, target, *_ in headers]
        traces = Traces.of(
            "traceroute",
            list(names),
            list(dict.fromkeys(source_names)),
            source=[sources[name] for name in source_names],
            origin=origin,
            target=target,
            refused=refused,
            offsets=offsets,
            hop=hop,
            node=node,
            rtt_ms=rtt,
            hostnames={canonical(address): name for address, name in hostnames.items() if name != address},
            unnamed=frozenset({self.file_name} & set(source_names)),
        )
        sound = np.ones(len(headers), bool)
        tangled = np.searchsorted(offsets, falls[flags[falls] & hop_lines.TRACEPATH == 0], side="right") - 1
        self._tangled += len(np.unique(tangled))
        sound[tangled] = False
        traces = tidied(_without_rows(traces, (hop < 1) | (hop > MOST_TTL)))
        if headers:
            self.unfinished = _stops_early(traces.take(np.array([len(traces) - 1])), headers[-1][3])
        kept = np.flatnonzero(sound)
        stamps = (headers[index][4] for index in kept.tolist())
        self.stamps.update((number, stamp) for number, stamp in enumerate(stamps, self._count) if stamp)
        self._count += len(kept)
        return traces if sound.all() else traces.take(kept)

    def _headers(self, text: bytes, others: list[list[int]]) -> list[tuple[int, str, str, int, str]]:
        """For each trace with a header: its first row, source, target, hop limit and line with a clock."""
        headers = []
        for start, end, row in others:
            line = text[start:end].decode()
            if header := _HEADER.match(line):
                before, name, address, after, most = header.groups()
                source = before or after or self._source
                headers.append((row, source, address or name.rstrip("."), int(most or 0), self._stamp))
                self._stamp = self._source = ""
            elif _CLOCK.search(line):
                self._stamp = line
                self._source = found[1] if (found := _FROM.search(line)) else ""
        return headers

    @staticmethod
    def _unheaded(rows: list[int], text: bytes, others: list[list[int]]) -> list[tuple[int, str, str, int, str]]:
        lines = ((row, text[start:end].decode()) for start, end, row in others) if rows else ()
        stamps = {row: line for row, line in lines if _CLOCK.search(line)}
        return [(row, "", "", 0, stamps.get(row, "")) for row in rows]


def _whole_traces(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same text, cut only where a trace begins."""
    held: list[bytes] = []
    for block in blocks:
        cut = max(block.rfind(b"\n" + _OPENING), 0) or block.rfind(b"\nTracing route to ")
        if cut > 0 and held:
            yield b"".join([*held, block[:cut]])
            held, block = [], block[cut:]
        held.append(block)
    yield b"".join(held)


def _scan(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[list[int]], list[list[int]]]:
    size = len(text)
    columns = [np.empty(size, kind) for kind in (np.int16, np.int32, np.float32, np.uint8)]
    spans, others = np.empty((size // 4 + 1, 4), np.int64), np.empty((size // 2 + 1, 3), np.int64)
    table = np.full(1 << (size // 3).bit_length(), -1, np.int32)
    rows, names, other_count = hop_lines.scanner(size)(text, *columns, spans, others, table)
    hop, node, rtt, flags = (column[:rows].copy() for column in columns)
    return hop, node, rtt, flags, spans[:names].tolist(), others[:other_count].tolist()


def _without_rows(traces: Traces, dropped: np.ndarray) -> Traces:
    if not dropped.any():
        return traces
    kept = ~dropped
    offsets = offsets_of(kept)[traces.offsets]
    return replace(traces, offsets=offsets, hop=traces.hop[kept], node=traces.node[kept], rtt_ms=traces.rtt_ms[kept])


def _stops_early(trace: Traces, most_hops: int) -> bool:
    """Whether the trace ends short of both its target and its hop limit."""
    return bool(most_hops and trace.hop.max(initial=0) < most_hops and not trace.reached[0] and not trace.refused[0])


def _with_likely_targets(traces: Traces) -> Traces:
    """A trace without a header was aimed at the address that ends it; if none does, at the one that ends the others."""
    unknown = np.flatnonzero(traces.target < 0)
    for trace in unknown.tolist():
        rows = slice(*traces.offsets[trace : trace + 2])
        last = traces.node[rows][traces.hop[rows] == traces.hop[rows].max(initial=0)]
        traces.target[trace] = last.max(initial=SILENT)
    if len(ends := np.setdiff1d(traces.target[unknown], SILENT)) == 1:
        traces.target[unknown] = ends[0]
    return replace(traces)
