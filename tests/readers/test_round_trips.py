"""Random probes, written as each tool writes them, and read back."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

START = 1_741_946_400


def fping(delays):
    said = ("timed out" if rtt is None else f"64 bytes, {rtt} ms" for rtt in delays)
    return "".join(f"example.net : [{seq}], {text} (9.1 avg, 0% loss)\n" for seq, text in enumerate(said))


def fping_list(delays):
    return "example.net : " + " ".join("-" if rtt is None else str(rtt) for rtt in delays) + "\n"


def answers(delays):
    return [(seq, rtt) for seq, rtt in enumerate(delays) if rtt is not None]


def irtt(delays):
    lines = [f"seq={seq} rtt={rtt}ms rd=1ms sd=1ms ipdv=n/a" for seq, rtt in answers(delays)]
    summary = f"   packets sent/received: {len(delays)}/{len(lines)} (0.00% loss)\n"
    return "\n".join(["[Connecting] connecting to example.net", *lines, summary])


def irtt_json(delays):
    trips = [
        {
            "lost": "true_up" if rtt is None else "false",
            "timestamps": {"client": {"send": {"wall": (START + seq) * 10**9}}},
            "delay": {} if rtt is None else {"rtt": round(rtt * 1e6)},
        }
        for seq, rtt in enumerate(delays)
    ]
    return "// exported\n" + json.dumps({"round_trips": trips})


def jc(delays):
    replies = [{"type": "reply", "icmp_seq": seq + 1, "time_ms": rtt} for seq, rtt in answers(delays)]
    counts = {"packets_transmitted": len(delays), "packets_received": len(replies)}
    return json.dumps({"destination_ip": "192.0.2.7", **counts, "responses": replies})


def scamper(delays):
    replies = [{"from": "b", "seq": seq, "rtt": rtt} for seq, rtt in answers(delays)]
    ping = {"type": "ping", "src": "a", "dst": "b", "start": {"sec": START}, "ping_sent": len(delays)}
    return json.dumps(ping | {"responses": replies})


def wartsdump(delays):
    start = f" start: {datetime.fromtimestamp(START, UTC):%Y-%m-%d %H:%M:%S} 000000 "
    replies = [f"reply from b, attempt: {seq + 1}, rtt: {rtt / 1000:.6f}s" for seq, rtt in answers(delays)]
    return "\n".join(["ping from a to b ", start, f" probes-sent: {len(delays)}, wait: 1", *replies, ""])


@pytest.mark.parametrize("write", [fping, fping_list, irtt, irtt_json, jc, scamper, wartsdump])
def test_random_probes_come_back(read, write):
    rng = np.random.default_rng(5)
    for count in rng.integers(3, 200, 8):
        rtt = np.where(rng.random(count) < 0.3, np.nan, rng.lognormal(3, 1.5, count).round(2) + 0.5).round(2)
        (probes,) = read(write([None if np.isnan(each) else each for each in rtt.tolist()]))
        np.testing.assert_allclose(probes.rtt_ms, rtt)
        assert (probes.sent, probes.lost) == (count, np.isnan(rtt).sum())
        np.testing.assert_allclose(np.diff(probes.time), 1)
