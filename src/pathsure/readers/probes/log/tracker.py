"""Which run of the tool each line belongs to, and what headers and summaries say about it."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray

from pathsure.readers.probes.log.lines import Kind
from pathsure.readers.probes.log.run import FIRST_SEQ, Events, Run, share_lines
from pathsure.readers.probes.log.scan import SEQ_PERIOD, Scan

Fields = dict[str, str]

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
        self._lone_reply = nan  # the stamp of the latest reply, if it has the first number and nothing above it
        self._listed: list[Events] = []
        self.failed_starts = 0
        # Each returns a run only if its line turns out to tell of a lost probe.
        self._handlers: dict[Kind, Callable[[str, Fields, float], Run | None]] = {
            Kind.SENTENCE: self._sentence,
            Kind.HEADER: self._header,
            Kind.TITLE: self._title,
            Kind.SUMMARY: self._summarise,
            Kind.LIST: self._list,
            Kind.DURATION: self._duration,
            Kind.DATE: self._dated,
            Kind.UNNUMBERED: self._unnumbered,
            Kind.NO_START: self._no_start,
        }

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
                lone = not run.headed and run.tool == "unix" and not self._date_is_above
                self._lone_reply = time if lone and 0 <= last_seq == seqs[first] <= 1 else nan
            self._date_is_above = False
            if (mark := scan.marks.get(row)) is not None:
                line, fields = mark
                if line.interrupted:
                    self._interrupt()
                if handle := self._handlers.get(line.kind):
                    run = handle(line.tool, fields, time) or run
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
        run.has_lines, run.unnumbered, self._current = True, 0, run
        return run

    def _interrupt(self) -> None:
        # Windows prints it below the summary; elsewhere a ^C there stopped something else.
        if (run := self._current) is not None:
            run.interrupted |= not run.closed or run.tool == "windows"

    def _header(self, tool: str, fields: Fields, time: float) -> None:
        self._lone_reply = nan
        address = fields.get("address") or fields["name"]
        name, source = fields.get("name", address), fields.get("source")
        self._open(Run(tool, name, address, source, time, headed=True, next_seq=FIRST_SEQ[tool], whole=True))

    def _title(self, tool: str, fields: Fields, time: float) -> None:
        run, named = self._current, self._named.get(fields["name"])
        if named is not None and not named.closed:
            self._current = named
        elif run is None or run.closed:
            self._open(Run(tool, fields["name"], fields["name"], start=time))
        elif run.target is None:
            run.target = fields["name"]

    def _dated(self, tool: str, fields: Fields, time: float) -> None:
        if isnan(time):
            return
        run = self._current
        if tool and run is not None and time >= self._lone_reply + 1:
            # `echo "$(date) $(ping -c 1 host | grep time=)"` leaves only the date when there is no reply.
            self._open(Run(run.tool, run.target, run.address, run.source, time, closed=True, sent=1, received=0))
            return
        self._date, self._date_source, self._date_users = time, fields.get("source"), set()
        self._date_is_above = True
        if run is not None and run.headed and not (run.closed or run.has_lines) and isnan(run.start):
            run.start = time

    def _duration(self, tool: str, fields: Fields, time: float) -> None:
        if self._current is not None:
            self._current.duration = _go_seconds(fields["duration"]) - _go_seconds(fields["wait"])

    def _sentence(self, tool: str, fields: Fields, time: float) -> Run | None:
        if (run := self._current) is None or run.tool != "windows" or run.closed:
            return None
        run.has_lines = True
        return run

    def _unnumbered(self, tool: str, fields: Fields, time: float) -> None:
        if (run := self._current) is not None and not run.closed:
            run.unnumbered += 1

    def _no_start(self, tool: str, fields: Fields, time: float) -> None:
        self.failed_starts += 1

    def _summarise(self, tool: str, fields: Fields, time: float) -> None:
        if (counts := _counts(fields["sent"], fields["received"], fields.get("percent"), fields.get("lost"))) is None:
            return
        sent, received = counts
        address, self._lone_reply = fields.get("address"), nan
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

    def _list(self, tool: str, fields: Fields, time: float) -> None:
        address, delays = fields["address"], fields["delays"].split()
        run = self._latest.get(address)
        if run is None or run.closed:
            run = self._open(Run(tool, address, address, start=time, whole=True, next_seq=0))
            rtt = np.array([nan if delay == "-" else float(delay) for delay in delays])
            kind = np.where(np.isnan(rtt), Kind.ERROR, Kind.REPLY).astype(np.uint8)
            seq = np.arange(len(rtt), dtype=np.int32) % SEQ_PERIOD
            self._listed.append(Events(np.full_like(seq, run.position), kind, seq, rtt, np.full_like(rtt, nan)))
        run.closed, run.sent, run.received = True, len(delays), len(delays) - delays.count("-")


@lru_cache(maxsize=1024)
def _counts(sent: str, received: str, percent: str | None, lost: str | None) -> tuple[int, int] | None:
    """Sent and received; None if the figures disagree, as in some other line with numbers in it."""
    total, missing = int(sent), int(sent) - int(received)
    if percent and abs(missing - total * float(percent.replace(",", ".")) / 100) > total / 99:
        return None
    return None if lost and int(lost) != missing else (total, total - missing)


def _go_seconds(text: str) -> float:
    """A duration as Go prints it: 1m30.5s."""
    return sum(float(value) * _SECONDS[unit] for value, unit in re.findall(r"(\d+(?:\.\d+)?)([mµn]s|[hms])", text))
