import json
from functools import partial

import numpy as np
import polars as pl

import pathsure
from benchmarks import harness
from benchmarks.harness import Row, in_process
from pathsure.processes.graphs import preferential_attachment

TITLE = "Traces, census and hops"
METHOD = """Reading traces beside jc and ripe.atlas.sagan, and a census of a million traces beside the reading of them.
The campaigns are simulated on a preferential-attachment graph of 100,000 nodes."""

MILLION = 1_000_000


def rows(scratch):
    graph = preferential_attachment(100_000, 2, np.random.default_rng(0))
    small = pathsure.simulate.campaign(graph, sources=10, targets=500).data
    yield from reading_rows(small, scratch)
    yield from hops_rows(small, scratch)
    paths, text = scratch / "paths.txt", scratch / "million.txt"
    large = pathsure.simulate.campaign(graph, sources=20, targets=MILLION // 20, out=paths).data
    write_traceroute(large, text)
    del large
    for name, file, runs in (("plain paths", paths, 3), ("traceroute text", text, 1)):
        read, census = (in_process(partial(job, file), runs) for job in (pathsure.read, pathsure.census))
        job = f"read and census, 1,000,000 traces as {name}"
        yield Row(f"{job}, library", census, "reading alone", read, "≤ 2× reading", census.seconds <= 2 * read.seconds)
        whole = harness.pathsure("census", file, repeats=1)
        met = whole.mebibytes < 2048
        yield Row(f"{job}, command", whole, target="≤ 2 GiB", met=met)
    arguments = ("simulate", "campaign", "--out", scratch / "small.txt")
    yield Row("simulate campaign, 10,000 traces, command", harness.pathsure(*arguments))
    yield Row("census, 10,000 traces, library", in_process(partial(pathsure.census, scratch / "small.txt"), 3))
    yield Row("census, 10,000 traces, command", harness.pathsure("census", scratch / "small.txt"))


def reading_rows(traces, scratch):
    import jc
    from ripe.atlas.sagan import TracerouteResult

    text, atlas = scratch / "traceroute.txt", scratch / "atlas.json"
    write_traceroute(traces, text)
    write_atlas(traces, atlas)

    def with_jc():
        return [
            jc.parse("traceroute", "traceroute to" + one, quiet=True)
            for one in text.read_text().split("traceroute to")[1:]
        ]

    def with_sagan():
        return [TracerouteResult(result) for result in json.loads(atlas.read_bytes())]

    for name, file, peer, job in (
        ("traceroute text", text, "jc", with_jc),
        ("Atlas JSON", atlas, "ripe.atlas.sagan", with_sagan),
    ):
        ours, theirs = in_process(partial(pathsure.read, file), 5), in_process(job, 2)
        yield Row(
            f"read {len(traces):,} traces, {name}", ours, peer, theirs, "≥ 10×", theirs.seconds >= 10 * ours.seconds
        )


def hops_rows(traces, scratch):
    one, repeated = scratch / "one.txt", scratch / "repeated.txt"
    write_traceroute(traces.take(np.zeros(1, int)), one)
    write_traceroute(traces.take(np.zeros(10_000, int)), repeated)
    yield Row("hops, one trace, command", harness.pathsure("hops", one))
    yield Row("hops, 10,000 traces of one path, library", in_process(lambda: pathsure.hops(repeated), 2))
    yield Row("hops, 10,000 traces of one path, command", harness.pathsure("hops", repeated, repeats=1))
    yield Row(f"hops, {len(traces):,} paths, library", in_process(lambda: pathsure.hops(traces), 1))


def addresses(traces):
    return pl.Series([f"11.{node >> 16}.{node >> 8 & 255}.{node & 255}" for node in range(len(traces.names))])


def write_traceroute(traces, file):
    """Three probes a hop, as Linux prints them, with the source in the header as traceroute6 gives it."""
    names, rng = addresses(traces), np.random.default_rng(0)
    delays = pl.Series([f"  {ms:.3f} ms" for ms in rng.exponential(30, 4096)])
    with file.open("wb") as out:
        for start in range(0, len(traces), 100_000):
            part = traces.take(np.arange(start, min(start + 100_000, len(traces))))
            trace, hop = part.trace_of_rows(), pl.Series(part.hop)
            target, source = names.gather(part.target[trace]), names.gather(part.origin[trace])
            header = "traceroute to " + target + " (" + target + ") from " + source + ", 30 hops max, 60 byte packets\n"
            line = hop.cast(pl.String).str.pad_start(2) + "  " + names.gather(part.node)
            for _ in range(3):
                line += delays.gather(rng.integers(len(delays), size=len(hop)))
            out.write((header.zip_with(hop == 1, pl.Series([""])) + line + "\n").str.join("").item().encode())


def write_atlas(traces, file):
    names, rng = addresses(traces).to_list(), np.random.default_rng(0)
    offsets, nodes = traces.routes()
    results = []
    for trace in range(len(traces)):
        source, *hops = (names[node] for node in nodes[offsets[trace] : offsets[trace + 1]])
        replies = [
            [{"from": address, "ttl": 250, "size": 76, "rtt": round(rtt, 3)} for rtt in rng.exponential(30, 3).tolist()]
            for address in hops
        ]
        results.append(
            {"fw": 5080, "lts": 20, "endtime": 1_700_000_009, "dst_name": hops[-1], "dst_addr": hops[-1]}
            | {"src_addr": source, "proto": "ICMP", "af": 4, "size": 48, "paris_id": 1}
            | {"result": [{"hop": hop, "result": result} for hop, result in enumerate(replies, 1)]}
            | {"msm_id": 1, "prb_id": int(traces.source[trace]), "timestamp": 1_700_000_000, "type": "traceroute"}
        )
    file.write_text(json.dumps(results, separators=(",", ":")))
