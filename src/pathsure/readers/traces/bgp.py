"""AS paths from `bgpdump -m` and from MRT archives. Each peer is a source, and each path's last AS its target."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pathsure.data.traces import Traces
from pathsure.readers.source import Source
from pathsure.readers.traces.builder import note_cut, trace_reader
from pathsure.readers.traces.numbering import lines_of, numbered


def as_hops(path: str) -> list[str | None]:
    """An AS path without prepending or confederation parts. A set of several ASes is one unknown hop."""
    hops: list[str | None] = []
    for word in re.findall(r"\{[^}]*\}|[\d.]+", re.sub(r"\([^)]*\)|\[[^]]*\]", "", path)):
        members = {_plain(member) for member in re.findall(r"\d+(?:\.\d+)?", word)}
        hop = members.pop() if len(members) == 1 else None
        if not hops or hop != hops[-1]:
            hops.append(hop)
    return hops[:-1] if hops and hops[-1] is None else hops


def _plain(number: str) -> str:
    high, _, low = number.rpartition(".")
    return str(int(high) * 65536 + int(low)) if high else low


def _traces(peers: pl.Series, paths: pl.Series, times: np.ndarray) -> Traces:
    distinct, which = numbered(paths)
    routes = list(map(as_hops, distinct))
    usable = np.array([*map(bool, routes), False])
    kept = usable[which]
    traces = Traces.from_paths(routes).take((np.cumsum(usable) - 1)[which[kept]])
    sources, source = numbered(peers.filter(kept))
    return replace(traces, kind="bgp", sources=sources, source=source, time=times[kept])


@trace_reader
def read_bgpdump(source: Source) -> Traces:
    """Table entries and announcements; withdrawals and changes of state hold no path."""
    parts = []
    for block in source.blocks():
        cells = pl.col("line").str.splitn("|", 9).struct
        # With additional paths, the path's number stands before the path.
        shifted = cells[0].str.ends_with("_AP")
        rows = lines_of(block).to_frame().select(
            time=cells[1].cast(pl.Float64, strict=False),
            kind=cells[2],
            peer=cells[3],
            path=pl.when(shifted).then(cells[7]).otherwise(cells[6]),
            whole=cells[8].is_not_null(),
        )  # fmt: skip
        routes = rows.filter(pl.col("kind").is_in(["A", "B"]))
        if not routes["whole"].all() or not block.endswith((b"\n", b"|")):
            note_cut(source)
        routes = routes.filter("whole")
        parts.append(_traces(routes["peer"], routes["path"], routes["time"].to_numpy()))
    return Traces.join(parts)


@trace_reader
def read_mrt(source: Source) -> Traces:
    from ftlbgp import BgpParser

    wanted, fields = BgpParser.bgp.records, BgpParser.bgp.route
    peers, paths, times, errors = [], [], [], []
    texts: dict[tuple[object, ...], str] = {}
    with tempfile.TemporaryDirectory() as folder:
        # The library opens files by name alone.
        copy = Path(folder, "archive.mrt")
        with copy.open("wb") as out:
            out.writelines(source.raw())
        route = fields.timestamp | fields.human.peer_ip | fields.aspath
        with BgpParser(bgp_records=wanted.route | wanted.error, bgp_route=route) as parse:
            for record in parse(str(copy)):
                if hasattr(record, "message"):
                    errors.append(record.message)
                elif record.aspath:
                    if record.aspath not in texts:
                        texts[record.aspath] = str(record.aspath)[1:-1].replace("(", "{").replace(")", "}")
                    peers.append(record.peer_ip)
                    paths.append(texts[record.aspath])
                    times.append(record.timestamp)
    traces = _traces(pl.Series(peers, dtype=pl.String), pl.Series(paths, dtype=pl.String), np.array(times, float))
    if errors and errors[-1].startswith("Incomplete MRT"):
        note_cut(source)
        errors.pop()
    return traces.noting(f"{source.name}: {len(errors):,} records are damaged ({errors[0]}).") if errors else traces
