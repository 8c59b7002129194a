"""`watch` on finished logs, which shows the pace that it can keep."""

from itertools import islice

import jc
import numpy as np
import polars as pl

import pathsure
from benchmarks import harness
from benchmarks.harness import Row, in_process

TITLE = "Watch"
METHOD = """The logs have 2% loss, and the probes of several paths are interleaved. The peer is jc's streaming parser of
ping, which only reads; it is timed on 50,000 lines and scaled. Peak memory is the same for ten times the probes."""

PACE = 100_000
PEER_LINES = 50_000


def table_log(file, probes, paths):
    index = pl.int_range(probes)
    delays = pl.Series(np.random.default_rng(0).gamma(2, 5, probes)).round(3)
    rows = pl.select(
        time=(1.7e9 + index / (10 * paths)).round(6),
        rtt_ms=pl.when(index.hash(1) % 50 > 0).then(delays),
        path=pl.format("host-{}", index % paths),
    )
    rows.write_csv(file)
    return file


def ping_log(file, probes):
    index = pl.int_range(1, probes + 1)
    reply = pl.format("64 bytes from 192.0.2.1: icmp_seq={} ttl=60 time=2{}.5 ms", index % 65536, index.hash(2) % 10)
    said = (
        pl.when(index.hash(1) % 50 > 0).then(reply).otherwise(pl.format("no answer yet for icmp_seq={}", index % 65536))
    )
    lines = pl.select(pl.format("[{}.{}00000] {}", 1_700_000_000 + index // 10, index % 10, said))
    with file.open("wb") as stream:
        stream.write(b"PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.\n")
        lines.write_csv(stream, include_header=False, quote_style="never")
    return file


def paced(job, probes, cost, *peer):
    pace = probes / cost.seconds
    return Row(f"{job}: {float(f'{pace:.2g}'):,.0f} a second", cost, *peer, target="100,000 a second", met=pace >= PACE)


def command(file):
    return harness.pathsure("watch", file, "--no-follow", "--max-loss", "1%", repeats=1)


def rows(scratch):
    log = ping_log(scratch / "ping.log", 1_000_000)
    with log.open() as stream:
        lines = list(islice(stream, PEER_LINES))
    peer = in_process(lambda: sum(1 for _ in jc.parse("ping_s", lines, quiet=True)), 1).scaled(1_000_000 / PEER_LINES)
    ours = in_process(lambda: list(pathsure.watch(log, max_loss="1%", follow=False)), 2)
    yield paced("library, 1,000,000 lines of ping", 1_000_000, ours, "jc", peer)
    yield paced("command, 1,000,000 lines of ping", 1_000_000, command(log), "jc", peer)
    yield Row("command, 1,000 lines of ping", command(ping_log(log, 1000)))
    for probes, paths in ((1_000_000, 1), (10_000_000, 1), (2_000_000, 10_000)):
        log = table_log(scratch / "probes.csv", probes, paths)
        yield paced(f"command, CSV of {probes:,} probes on {paths:,} path{'s' * (paths > 1)}", probes, command(log))
