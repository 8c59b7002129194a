import numpy as np
import polars as pl

import pathsure
from benchmarks import harness
from benchmarks.harness import Row, in_process, python

TITLE = "Loss, verdicts and the report on probes"
METHOD = """Logs are simulated `ping -D` output with 1% loss in bursts. jc only parses, and on the largest log it is
timed on a quarter of the lines and scaled. Whole processes, unless a row says "library"."""

JC = "import sys, jc; jc.parse('ping', open(sys.argv[1]).read(), quiet=True)"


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


def rows(scratch):
    import jc

    small, medium, large = (ping_log(scratch / f"{lines}.log", lines) for lines in (3_000, 500_000, 2_000_000))
    ours, parsing = harness.pathsure("loss", large), python(JC, medium).scaled(4)
    met = parsing.seconds >= 10 * ours.seconds and ours.mebibytes < 1024
    yield Row("loss, 2 million lines", ours, "jc", parsing, "10×, under 1 GiB", met)
    yield Row("loss, 2 million lines, library", in_process(lambda: pathsure.loss(large), 2), "jc", parsing)
    page = harness.pathsure("report", large, "--out", scratch / "report.html", repeats=1)
    yield Row("report with page, 2 million lines", page, "jc", parsing)
    yield Row("loss, 20 million lines", harness.pathsure("loss", ping_log(scratch / "huge.log", 20_000_000), repeats=1))

    floor, ours = python("import numpy, scipy.special", repeats=5), harness.pathsure("loss", small, repeats=5)
    yield Row(
        "loss, 3,000 lines", ours, "importing NumPy and SciPy", floor, "within 3×", ours.seconds <= 3 * floor.seconds
    )
    text = small.read_text()
    parsing = in_process(lambda: jc.parse("ping", text, quiet=True))
    yield Row("loss, 3,000 lines, library", in_process(lambda: pathsure.loss(small)), "jc", parsing)
    for command, *options in (
        ("check", "--max-loss", "5%", "--max-delay", "p95=80ms"),
        ("compare", small),
        ("plan", "--margin", "0.1%"),
        ("report", "--out", scratch / "report.html"),
    ):
        yield Row(f"{command}, 3,000 lines", harness.pathsure(command, small, *options, statuses=(0, 1)))

    fleet = scratch / "fleet.csv"
    pathsure.simulate.on_off(paths=1_000, out=fleet)
    ours = harness.pathsure("loss", fleet, "--format", "json")
    reading = python("import sys, polars; polars.read_csv(sys.argv[1])", fleet, repeats=3)
    met = ours.seconds <= 10 * reading.seconds
    yield Row("loss, 1,000 paths of 10,000 probes", ours, "Polars reading the CSV", reading, "within 10×", met)

    probes, text = pathsure.simulate.on_off(loss="3%").data, ping_log(scratch / "sail.log", 50_000).read_text()
    ours = in_process(lambda: pathsure.loss(probes, method="sail"))
    parsing = in_process(lambda: jc.parse("ping", text, quiet=True))
    yield Row(
        "SAIL, 10,000 probes, library", ours, "jc on 50,000 lines", parsing, "1×", ours.seconds <= parsing.seconds
    )
