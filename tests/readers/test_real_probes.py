"""The counts of real logs, against those that came with them."""

import csv
import re

import numpy as np
import pytest

# What is known of a file, and (sent, lost, unknown) from the numbers in it.
KNOWN = {
    r"numbers \d+\.\.(\d+): (\d+) answered": lambda last, answered: (last, last - answered, 0),
    r"(\d+) rows, (\d+) timeouts \(-3\), (\d+) errors": lambda rows, lost, errors: (rows - errors, lost, errors),
    r"(?:total sent|xmt/rcv) (\d+)(?:, rcvd |/)(\d+)": lambda sent, got: (sent, sent - got, 0),
    r"(\d+) (?:packets transmitted|sent), (\d+) ": lambda sent, got: (sent, sent - got, 0),
    r"= (\d+)\D+= (\d+)": lambda sent, got: (sent, sent - got, 0),
}
UNFINISHED = {"ping-repeated/planetlab2017-pair4b.txt.gz": 8}  # replies of a run that has no summary


def counts(paths):
    return tuple(sum(getattr(probes, count) for probes in paths) for count in ("sent", "lost", "unknown"))


def test_cases(read, shared):
    with (shared / "cases/ping/expected.tsv").open(encoding="utf-8") as file:
        for case in csv.DictReader(file, delimiter="\t"):
            (probes,) = read(shared / "cases/ping" / case["file"])
            assert (probes.sent, probes.lost) == (int(case["sent"]), int(case["lost"])), case["file"]
            if mean := re.search(r"mean delay ([\d.]+)", case["why"]):
                assert np.nanmean(probes.rtt_ms) == float(mean[1])


def test_every_log_with_known_counts(read, shared):
    folder, checked = shared / "data/probes", 0
    for name, known in re.findall(r"(?m)^\| `(\S+)` .*\|(.+)\|$", (folder / "SOURCES.md").read_text("utf-8")):
        for pattern, rule in KNOWN.items():
            if numbers := re.search(pattern, known):
                sent, lost, unknown = rule(*map(int, numbers.groups()))
                assert counts(read(folder / name)) == (sent + UNFINISHED.get(name, 0), lost, unknown), name
                checked += 1
                break
    assert checked > 150


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("lab-made/irtt-0.9.0.json.gz", "lab-made/irtt-0.9.0.txt", {}),
        (
            "warts/ping_google_dns_v4_default.sc_warts2json.jsonl",
            "warts/ping_google_dns_v4_default.txt",
            {"timezone": "Europe/Paris"},
        ),
        ("ping-samples/jc/centos-7.7_ping6-ip-O-D-p.out", "ping-samples/jc/centos-7.7_ping6-ip-O-D-p.json", {}),
    ],
)
def test_two_forms_of_one_measurement_agree(read, shared, first, second, options):
    (one,), (other,) = (read(shared / "data/probes" / name, **options) for name in (first, second))
    np.testing.assert_allclose(one.rtt_ms, other.rtt_ms, atol=0.01)
    np.testing.assert_allclose(one.time - (0 if other.clock == "wall" else one.time[0]), other.time, rtol=0, atol=0.05)
