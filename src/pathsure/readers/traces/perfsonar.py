"""perfSONAR's traces: esmond's `packet-trace` series, and pScheduler's results."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pathsure.data.traces import Traces
from pathsure.readers.json_records import record_batches
from pathsure.readers.source import Source
from pathsure.readers.traces.builder import Reply, TraceBuilder, trace_reader


@trace_reader
def read(source: Source) -> Traces:
    builder, dests = TraceBuilder(source.name), []
    for record in chain.from_iterable(record_batches(source, dict)):
        spec = record.get("test", {}).get("spec", {})
        for replies in _replies(record, builder.hostnames):
            builder.add(spec.get("source"), None, replies, time=float(record.get("ts", math.nan)))
            dests.append(spec.get("dest"))
    traces = builder.finish()
    # The traces name no address for their target, which is the one that ends most of them.
    targets = np.full(len(traces), -1, np.int32)
    last = np.where(np.diff(traces.offsets) > 0, np.append(traces.node, -1)[traces.offsets[1:] - 1], -1)
    for dest in set(dests):
        mine = np.array([dest == own for own in dests])
        if len(answered := last[mine & (last >= 0)]):
            targets[mine] = np.bincount(answered).argmax()
    return replace(traces, target=targets)


def _replies(record: Mapping[str, Any], hostnames: dict[str, str]) -> Iterator[list[Reply]]:
    for path in [record["val"]] if "val" in record else record.get("result", record).get("paths", ()):
        hostnames.update((hop["ip"], hop["hostname"]) for hop in path if hop.get("ip") and hop.get("hostname"))
        yield [(int(hop.get("ttl", ttl)), hop.get("ip"), _ms(hop.get("rtt"))) for ttl, hop in enumerate(path, 1)]


def _ms(rtt: Any) -> float:
    """esmond gives milliseconds, and pScheduler a duration such as PT0.0021S."""
    if found := re.fullmatch(r"PT([\d.]+)S", str(rtt)):
        return float(found[1]) * 1000
    return math.nan if rtt is None else float(rtt)
