from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import pathsure
from benchmarks import harness
from benchmarks.harness import Peer, Row, both_ways, in_process, python

TITLE = "Loss, verdicts and the report on probes"
METHOD = """Logs are simulated `ping -D` output with 1% loss in bursts. The peer is jc, which only parses; on the large
log it is timed on an eighth of the lines and scaled. No other tool gives these intervals, verdicts or plans, or
simulates these paths."""

JC = "import sys, jc\njc.parse('ping', open(sys.argv[1]).read(), quiet=True)"
LIMITS = {"max_loss": "5%", "max_delay": "p95=80ms"}


def ping_log(file, lines):
    probes = pathsure.simulate.on_off(probes=int(lines / 0.99), schedule="periodic", rate=5, seed=lines).data[0]
    answered = np.flatnonzero(probes.status == 0)
    replies = pl.DataFrame(
        {
            "micros": ((1.7e9 + probes.time[answered]) * 1e6 + probes.rtt_ms[answered] * 1e3).astype(np.int64),
            "sequence": (answered + 1) % 65536,
            "rtt": probes.rtt_ms[answered].round(1),
        }
    )
    seconds, fraction = pl.col("micros") // 10**6, (pl.col("micros") % 10**6).cast(pl.String).str.zfill(6)
    line = pl.format(
        "[{}.{}] 64 bytes from 192.0.2.7: icmp_seq={} ttl=54 time={} ms\n", seconds, fraction, "sequence", "rtt"
    )
    file.write_text("PING 192.0.2.7 (192.0.2.7) 56(84) bytes of data.\n" + replies.select(line.str.join()).item())
    return file


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def command_rows(log, size, peer, page):
    """Every command on one log. The peer is timed once, and `compare` reads the log twice."""
    loss = list(both_ways(f"`loss`, {size}", partial(pathsure.loss, log), ["loss", log], peer))
    yield from loss
    for name, logs, options in (
        ("check", [log], LIMITS),
        ("compare", [log, log], {}),
        ("plan", [log], {"margin": "0.1%"}),
        ("report", [log], {"out": page}),
    ):
        call = partial(getattr(pathsure, name), *logs, **options)
        found = both_ways(f"`{name}`, {size}", call, [name, *logs, *flags(options)], statuses=(0, 1))
        for row, same_way in zip(found, loss, strict=True):
            yield replace(row, peer=peer.name, theirs=same_way.theirs.scaled(len(logs)))


def rows(scratch):
    import jc

    small, part, large = (ping_log(scratch / f"{lines}.log", lines) for lines in (3_000, 250_000, 2_000_000))
    yield from command_rows(small, "3,000 lines", Peer("jc", JC, [small]), scratch / "report.html")
    floor, ours = python("import numpy, scipy.special", repeats=5), harness.pathsure("loss", small, repeats=5)
    met = ours.seconds <= 3 * floor.seconds
    yield Row("`loss`, 3,000 lines, command", ours, "importing NumPy and SciPy", floor, "within 3×", met)
    for row in command_rows(large, "2 million lines", Peer("jc", JC, [part], scale=8), scratch / "report.html"):
        met = row.theirs.seconds >= 10 * row.ours.seconds and row.ours.mebibytes < 1024
        yield replace(row, target="10×, under 1 GiB", met=met) if row.job == "`loss`, 2 million lines, command" else row
    huge = ping_log(scratch / "huge.log", 20_000_000)
    yield Row("`loss`, 20 million lines, command", harness.pathsure("loss", huge, repeats=1))
    huge.unlink()

    fleet = scratch / "fleet.csv"
    for paths in (1, 1_000):
        call, job = partial(pathsure.simulate.on_off, paths=paths, out=fleet), f"{paths:,} × 10,000 probes"
        yield from both_ways(
            f"`simulate on-off`, {job}", call, ["simulate", "on-off", "--paths", paths, "--out", fleet]
        )
    ours = harness.pathsure("loss", fleet, "--format", "json")
    reading = python("import sys, polars; polars.read_csv(sys.argv[1])", fleet, repeats=3)
    met = ours.seconds <= 10 * reading.seconds
    yield Row(f"`loss`, {job}, command", ours, "Polars reading the CSV", reading, "within 10×", met)

    probes, text = pathsure.simulate.on_off(loss="3%").data, ping_log(scratch / "sail.log", 50_000).read_text()
    ours = in_process(lambda: pathsure.loss(probes, method="sail"))
    parsing = in_process(lambda: jc.parse("ping", text, quiet=True))
    met = ours.seconds <= parsing.seconds
    yield Row("`loss --method sail`, 10,000 probes, library", ours, "jc on 50,000 lines", parsing, "1×", met)
