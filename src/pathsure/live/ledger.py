"""The fate of each probe of one session. It sees no socket and no clock: times are passed in."""

from collections import OrderedDict, deque
from dataclasses import dataclass

from pathsure.data.probes import ANSWERED, LOST, UNKNOWN
from pathsure.live.stamp import REFLECTOR_ERROR, Reply

REMEMBERED = 1 << 16  # settled probes whose late or repeated replies are still recognised


@dataclass(slots=True)
class SentProbe:
    unix_ns: int
    steady_ns: int  # on a clock that is never set
    sequence: int | None = None  # None if it could not be sent
    stamp: int = 0
    status: int = UNKNOWN
    rtt_ns: int | None = None
    reflector_sequence: int | None = None
    excused: bool = False  # its reply may have been dropped by this machine


class Directions:
    """Tells loss on the way out from loss on the way back, by how many probes the reflector has counted."""

    def __init__(self, stateful: bool) -> None:
        self.stateful = stateful
        self.restarted = False
        self._replies = self._copies = self._probes = self._counted = self._last_received = 0

    def add(self, sequence: int, reply: Reply) -> None:
        """The first reply to a probe."""
        self._replies += 1
        self._probes = max(self._probes, sequence + 1)
        # A stateless reflector repeats the probe's number, as a stateful one does until a probe fails to reach it.
        self.stateful |= reply.sequence != reply.probe_sequence or reply.error == REFLECTOR_ERROR
        self._count(reply)

    def add_copy(self, reply: Reply) -> None:
        """The reflector counted a probe again, because the network copied it on the way out."""
        self._copies += 1
        self._count(reply)

    def losses(self) -> tuple[int, int] | None:
        """Those on the way out and back, up to the last probe answered; None if the reflector does not tell."""
        arrived = self._counted - self._copies
        out, back = self._probes - arrived, arrived - self._replies
        return (out, back) if self.stateful and not self.restarted and min(out, back) >= 0 else None

    def _count(self, reply: Reply) -> None:
        if reply.sequence >= self._counted:
            self._counted, self._last_received = reply.sequence + 1, reply.received
        elif reply.received > self._last_received:
            self.restarted = True


class Ledger:
    """A probe is answered if a reply comes within the timeout, and lost if none does."""

    def __init__(self, timeout_ns: int, stateful: bool = False) -> None:
        self.sent = self.late = self.duplicates = self.reordered = self.excused = 0
        self.directions = Directions(stateful)
        self.waiting: deque[SentProbe] = deque()
        self._timeout_ns = timeout_ns
        self._by_sequence: OrderedDict[int, SentProbe] = OrderedDict()
        self._last_answered = -1

    def add(self, probe: SentProbe) -> None:
        self.waiting.append(probe)
        if probe.sequence is not None:
            self.sent += 1
            self._by_sequence[probe.sequence % 2**32] = probe
            if len(self._by_sequence) > len(self.waiting) + REMEMBERED:
                self._by_sequence.popitem(last=False)

    def receive(self, reply: Reply, steady_ns: int) -> None:
        probe = self._by_sequence.get(reply.probe_sequence)
        if probe is None or probe.sequence is None or probe.stamp != reply.probe_sent:
            return  # not a reply to this session
        if probe.reflector_sequence is not None:
            self.duplicates += 1
            if reply.sequence != probe.reflector_sequence:
                self.directions.add_copy(reply)
            return
        probe.reflector_sequence = reply.sequence
        self.directions.add(probe.sequence, reply)
        elapsed = max(1000, steady_ns - probe.steady_ns)
        if elapsed > self._timeout_ns or probe.status == LOST:
            self.late += 1
            return
        self.reordered += probe.sequence < self._last_answered
        self._last_answered = max(self._last_answered, probe.sequence)
        held = reply.held_ns()
        probe.status, probe.rtt_ns = ANSWERED, max(1000, elapsed - held) if 0 <= held < elapsed else elapsed

    def excuse(self, replies: int) -> None:
        """This machine dropped so many packets after the last reply, so the next probes may have been answered."""
        for sequence in range(self._last_answered + 1, min(self.sent, self._last_answered + 1 + replies)):
            if probe := self._by_sequence.get(sequence % 2**32):
                probe.excused = True

    def settle(self, steady_ns: int, *, giving_up: bool = False) -> list[SentProbe]:
        """The oldest probes whose fate is known, in order. Giving up leaves the others unknown."""
        settled = []
        while self.waiting:
            probe = self.waiting[0]
            if probe.sequence is not None and probe.status != ANSWERED:
                if probe.excused:
                    self.excused += 1
                elif steady_ns - probe.steady_ns > self._timeout_ns:
                    probe.status = LOST
                elif not giving_up:
                    break
            settled.append(self.waiting.popleft())
        return settled
