"""Which run of the tool each line belongs to, and what headers and summaries say about it."""

import re
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray

from pathsure.readers.probes.log.lines import Kind, Line
from pathsure.readers.probes.log.run import FIRST_SEQ, Events, Run, share_lines
from pathsure.readers.probes.log.scan import SEQ_PERIOD, Scan

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


class RunTracker:
    """Several pings may write to one log at once, so a run is open for each address."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._latest: dict[str | None, Run] = {}  # by address
        self._named: dict[str | None, Run] = {}
        self._current: Run | None = None
        self._date, self._date_is_above = nan, False  # the latest line that held only a date
        self._date_source: str | None = None
        self._date_users: set[str | None] = set()

        self._listed: list[Events] = []

    def follow(self, scan: Scan, stamp: NDArray[np.float64]) -> list[Events]:
        # Only a line about the run, or a change of speaker, can change the run.
        voices = list(scan.voices)
        lines = np.flatnonzero(scan.kind)
        voice = scan.voice[lines]
        changes = (voice < 0) | (np.diff(voice, prepend=-1) != 0)
        changes[np.searchsorted(lines, list(scan.marks))] = True
        firsts = np.flatnonzero(changes)
        ends = np.append(firsts, len(lines))[1:]
        rows, seqs = lines[firsts], scan.seq[lines]
        owners: list[int] = []
        moved: dict[int, int] = {}
        stretches = (column.tolist() for column in (firsts, ends, rows, voice[firsts], stamp[rows], seqs[ends - 1]))
        for first, end, row, speaker, time, last_seq in zip(*stretches, strict=True):
            run = None
            if speaker >= 0:
                run = self._speak(*voices[speaker])
                if isnan(time) and self._date_is_above:
                    stamp[row] = self._date
                if run.rival is not None:
                    moved |= share_lines(run, seqs, first, end)
                if end - 1 not in moved:
                    run.last_seq = last_seq
            self._date_is_above = False
            if (mark := scan.marks.get(row)) is not None:
                run = self._mark(*mark, time) or run
            owners.append(-1 if run is None else run.position)
        owner = np.repeat(np.array(owners, np.int32), ends - firsts)
        owner[list(moved)] = list(moved.values())
        if len(lines) == len(stamp) and min(owners, default=0) >= 0:
            events = Events(owner, scan.kind, scan.seq, scan.rtt, stamp)
        else:
            lines, owner = lines[owner >= 0], owner[owner >= 0]
            events = Events(owner, scan.kind[lines], scan.seq[lines], scan.rtt[lines], stamp[lines])
        listed, self._listed = self._listed, []
        return [events, *listed]

    def keep_open(self, runs: list[Run]) -> None:
        """Forget the runs that have been handed out."""
        self.runs = runs
        for position, run in enumerate(runs):
            run.position = position

    def _open(self, run: Run) -> Run:
        if (before := self._latest.get(run.address)) is not None:
            before.drop_rival()
            if before.headed and not before.closed and run.headed and run.tool != "windows":
                run.rival, before.unheard, before.concurrent = before, 0, False
            else:
                before.closed = True
        if not isnan(self._date) and run.address not in self._date_users:
            run.start, run.source = self._date if isnan(run.start) else run.start, run.source or self._date_source
            self._date_users.add(run.address)
        run.position = len(self.runs)
        self.runs.append(run)
        self._current = self._latest[run.address] = self._named[run.target] = run
        return run

    def _speak(self, tool: str, address: str | None) -> Run:
        """The run of a line about one probe."""
        run, current = self._latest.get(address) if address else None, self._current
        if run is None or run.closed:
            # Under a header, a reply may come from any address: broadcast and anycast do that.
            shared = current is not None and not current.closed and tool != "fping"
            if current is not None and shared and (current.headed or address is None or current.address is None):
                run = current
                if run.target is None:
                    run.target = run.address = address
                    self._latest[address] = run
            else:
                before = run or (None if address else current)
                whole = before is not None and before.sent is not None and tool != "windows"
                run = (
                    Run(tool, address, address)
                    if before is None
                    else Run(before.tool, before.target, before.address, before.source)
                )
                run.whole, run.next_seq = whole, FIRST_SEQ[run.tool] if whole else None
                self._open(run)
        if (run.tool == "windows") != (tool == "windows") and not run.has_lines:
            run.tool, run.next_seq, run.whole = tool, None, False
        run.has_lines, self._current = True, run
        return run

    def _mark(self, line: Line, text: bytes, time: float) -> Run | None:
        """Take in a line about the run. Returns a run only if the line turns out to tell of a lost probe."""
        fields = {name: text[start:end].decode(errors="replace") for name, (start, end) in line.fields.items()}
        run, kind = self._current, line.kind
        if run is not None and (line.interrupted or kind == Kind.INTERRUPT):
            # Windows prints it below the summary; elsewhere a ^C there stopped something else.
            run.interrupted |= not run.closed or run.tool == "windows"
        if kind == Kind.HEADER:
            address = fields.get("address") or fields["name"]
            run = Run(line.tool, fields.get("name", address), address, fields.get("source"), time, headed=True)
            run.whole, run.next_seq = True, FIRST_SEQ[line.tool]
            self._open(run)
        elif kind == Kind.SUMMARY:
            self._summarise(line.tool, fields, time)
        elif kind == Kind.TITLE:
            named = self._named.get(fields["name"])
            if named is not None and not named.closed:
                self._current = named
            elif run is None or run.closed:
                self._open(Run("unix", fields["name"], fields["name"], start=time))
            elif run.target is None:
                run.target = fields["name"]
        elif kind == Kind.DATE and not isnan(time):
            self._date, self._date_source, self._date_users = time, fields.get("source"), set()
            self._date_is_above = True
            if run is not None and run.headed and not (run.closed or run.has_lines) and isnan(run.start):
                run.start = time
        elif kind == Kind.LIST:
            self._list(fields["address"], fields["delays"].split(), time)
        elif kind == Kind.DURATION and run is not None:
            run.duration = _go_seconds(fields["duration"]) - _go_seconds(fields["wait"])
        elif kind == Kind.SENTENCE and run is not None and run.tool == "windows" and not run.closed:
            run.has_lines = True
            return run
        return None

    def _summarise(self, tool: str, fields: dict[str, str], time: float) -> None:
        sent, received = int(fields["sent"]), int(fields["received"])
        if (
            "percent" in fields
            and abs(sent - received - sent * float(fields["percent"].replace(",", ".")) / 100) > sent / 99
        ):
            return  # some other line with numbers in it
        if "lost" in fields and sent != received + int(fields["lost"]):
            return
        address = fields.get("address")
        run = self._latest.get(address) if tool == "fping" else self._current
        if run is None or run.closed:
            # fping -Q follows the reports of each period with a total, and Windows' Ctrl+Break with running totals.
            if run is not None and (tool == "windows" or (address in self._date_users and not run.has_lines)):
                return
            target = address or (run.target if run else None)
            run = self._open(Run(tool, target, address or (run.address if run else None), start=time))
        if run.rival is not None:
            run = self._finish_one(run, run.rival, sent)
        if not run.headed:
            run.tool = tool if run.tool == "unix" else run.tool
        run.closed = True
        if tool != "windows" or run.headed or not run.has_lines:
            run.sent, run.received = sent, received
        if "milliseconds" in fields:
            run.duration = int(fields["milliseconds"]) / 1000

    def _finish_one(self, run: Run, rival: Run, sent: int) -> Run:
        """Which of two runs to one address a summary ends; the other goes on."""
        misses = [abs(sent - 1 + FIRST_SEQ[each.tool] - each.last_seq) for each in (run, rival)]
        run.rival = None
        if misses[1] == 0 or (rival.concurrent and misses[1] <= misses[0]):
            return rival
        rival.closed = not rival.concurrent
        if rival.concurrent:
            self._current = self._latest[rival.address] = self._named[rival.target] = rival
        return run

    def _list(self, address: str, delays: list[str], time: float) -> None:
        run = self._latest.get(address)
        if run is None or run.closed:
            run = self._open(Run("fping", address, address, start=time, whole=True, next_seq=0))
            rtt = np.array([nan if delay == "-" else float(delay) for delay in delays])
            kind = np.where(np.isnan(rtt), Kind.ERROR, Kind.REPLY).astype(np.uint8)
            seq = np.arange(len(rtt), dtype=np.int32) % SEQ_PERIOD
            self._listed.append(Events(np.full_like(seq, run.position), kind, seq, rtt, np.full_like(rtt, nan)))
        run.closed, run.sent, run.received = True, len(delays), len(delays) - delays.count("-")


def _go_seconds(text: str) -> float:
    """A duration as Go prints it: 1m30.5s."""
    return sum(float(value) * _SECONDS[unit] for value, unit in re.findall(r"(\d+(?:\.\d+)?)([mµn]s|[hms])", text))
