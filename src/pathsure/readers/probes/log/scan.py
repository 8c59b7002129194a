"""A block of log lines as arrays. Keeps no state, so blocks can be scanned on several threads."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pathsure.readers.probes.log.lines import Kind, Line, classify
from pathsure.readers.shapes import Group, group_lines, number, same_rows
from pathsure.readers.times.spelling import Spelling

NO_SEQ = -1
SEQ_PERIOD = 1 << 16

Mark = tuple[Line, dict[str, str]]  # with the text of its fields


@dataclass
class Scan:
    """One element for each line."""

    kind: NDArray[np.uint8]
    seq: NDArray[np.int32]  # modulo SEQ_PERIOD
    rtt: NDArray[np.float64]
    stamp: NDArray[np.float64]  # with the day first, where the line leaves that open
    voice: NDArray[np.int32]  # for a line about one probe, an index into `voices`
    voices: dict[tuple[str, str | None], int] = field(default_factory=dict)  # tool and address
    marks: dict[int, Mark] = field(default_factory=dict)  # the lines about a run, by position
    spellings: list[tuple[Spelling, NDArray[np.intp], Kind]] = field(default_factory=list)
    month_first: NDArray[np.float64] | None = None  # the other reading of `stamp`, if any line has one


def scan(block: bytes) -> Scan:
    """Read the lines of `block` that end in a line feed."""
    block = block.replace(b"\0", b"")  # a power cut leaves these in a log
    groups = [(group, line) for group in group_lines(block) if (line := classify(group.shape)).kind]
    count = max((int(group.rows[-1]) + 1 for group, _ in groups), default=0)
    found = Scan(
        np.zeros(count, np.uint8),
        np.full(count, NO_SEQ, np.int32),
        np.full(count, np.nan),
        np.full(count, np.nan),
        np.full(count, -1, np.int32),
    )
    unordered = []
    for group, line in groups:
        found.kind[group.rows] = line.kind
        if line.kind <= Kind.ERROR:
            _read_probes(found, group, line)
        if line.kind > Kind.ERROR or line.interrupted:
            found.marks.update(zip(group.rows.tolist(), _marks(group, line), strict=True))
        if line.stamp is not None:
            found.stamp[group.rows] = line.stamp.read(group.letters, "day-first")
            found.spellings.append((line.stamp, group.rows, line.kind))
            if line.stamp.needs_order:
                unordered.append((group, line.stamp))
    if unordered:
        found.month_first = found.stamp.copy()
        for group, spelling in unordered:
            found.month_first[group.rows] = spelling.read(group.letters, "month-first")
    return found


def _marks(group: Group, line: Line) -> Iterator[Mark]:
    """Lines that differ only outside their fields share one mark."""
    used = np.zeros(group.letters.shape[1], np.uint8)
    for start, end in line.fields.values():
        used[start:end] = 1
    texts = (group.letters * used).view(f"V{len(used)}")[:, 0].tolist()
    marks = {
        text: (line, {name: text[start:end].decode(errors="replace") for name, (start, end) in line.fields.items()})
        for text in set(texts)
    }
    return map(marks.__getitem__, texts)


def _read_probes(found: Scan, group: Group, line: Line) -> None:
    _, rows, letters = group
    if "seq" in line.fields:
        start, end = line.fields["seq"]
        found.seq[rows] = number(letters, (max(start, end - 15), end)).astype(np.int64) & (SEQ_PERIOD - 1)
    if "rtt" in line.fields:
        found.rtt[rows] = number(letters, line.fields["rtt"]) * line.to_ms
    if "address" not in line.fields:
        found.voice[rows] = found.voices.setdefault((line.tool, None), len(found.voices))
        return
    addresses = letters[:, slice(*line.fields["address"])]
    together = addresses.view(f"V{addresses.shape[1]}").tobytes()
    parts = [slice(None)] if together == addresses[0].tobytes() * len(rows) else same_rows(addresses)
    for part in parts:
        address = addresses[part][0].tobytes().decode(errors="replace")
        found.voice[rows[part]] = found.voices.setdefault((line.tool, address), len(found.voices))
