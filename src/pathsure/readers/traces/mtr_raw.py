"""`mtr --raw`: a line for each probe sent, each address met and each reply."""

import math
import re
from typing import Any

from pathsure.data.traces import Traces
from pathsure.readers.source import Source
from pathsure.readers.traces.builder import TraceBuilder, note_cut, trace_reader


@trace_reader
def read(source: Source) -> Traces:
    """One trace for each round of probes. The file numbers hops from 0, and gives delays in microseconds."""
    builder, text = TraceBuilder(source.name), source.text()
    if not text.endswith("\n") and not re.search(r"^(?:p \d+ \d+|x \d+) \d{5}\Z", text, re.MULTILINE):
        note_cut(source)
        text = text.rpartition("\n")[0]
    rounds: list[list[list[Any]]] = [[]]
    waiting: dict[str, list[Any]] = {}
    address: dict[int, str] = {}
    lists_sending = re.search(r"^x ", text, re.MULTILINE) is not None
    for kind, position, value, *sequence in (line.split() for line in re.findall(r"^[xhpd] \d+ \S+.*", text, re.M)):
        hop = int(position) + 1
        if kind == "h":
            address[hop] = value
        elif kind == "d" and hop in address:
            builder.hostnames[address[hop]] = value
        elif kind == "x" or (kind == "p" and not lists_sending):
            if rounds[-1] and hop <= rounds[-1][-1][0]:
                rounds.append([])
            rounds[-1].append(waiting.setdefault(value if kind == "x" else "", [hop, None, math.nan]))
        if kind == "p" and (probe := waiting.pop(sequence[0] if sequence and lists_sending else "", None)):
            probe[1:] = address.get(hop), float(value) / 1000
    # The first round overshoots, so the target answers from its own hop onwards.
    target = address[max(address)] if address else None
    distance = min((hop for hop, name in address.items() if name == target), default=math.inf)
    for probes in filter(None, rounds):
        builder.add(None, target, [(hop, name, rtt) for hop, name, rtt in probes if hop <= distance])
    if lists_sending:
        return builder.finish()
    return builder.finish(f"{source.name} lists only the probes that were answered, so it cannot show loss.")
