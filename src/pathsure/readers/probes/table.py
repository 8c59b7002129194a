"""Probes in a table: CSV as people save it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pathsure.data.probes import ANSWERED, LOST, STATUS_NAMES, UNKNOWN, Clock, Probes
from pathsure.errors import InputError
from pathsure.readers.probes.building import UNKNOWN_CODE, between, check_interval, evenly_spaced, sorted_by_time
from pathsure.readers.probes.columns import KNOWN, NAMES, SENT, Columns, find_columns
from pathsure.readers.probes.grouping import RowsByPath
from pathsure.readers.source import Source
from pathsure.readers.tabular import IN_MS, Table, column_key, read_rows, read_table, sniff
from pathsure.readers.tabular.layout import split_rows
from pathsure.readers.tabular.numbers import plain
from pathsure.readers.times import DateOrder

BLOCK_BYTES = 1 << 25
_PLAIN_TIME = re.compile(r"[\d.]+$|\d{4}-\d\d-\d\d")
_LOST_WORDS = (
    *("lost", "loss", "timeout", "timed out", "timedout", "time out", "request timed out", "request timeout"),
    *("no reply", "no response", "unreachable", "destination host unreachable", "fail", "failed", "failure"),
    *("dropped", "down", "offline", "*", "x"),
)
_ANSWERED_WORDS = ("answered", "ok", "success", "successful", "reply", "received", "up", "alive", "online", "reachable")
_UNKNOWN_WORDS = ("unknown", "pending", "skipped")
_FATES = {
    column_key(word): fate
    for fate, words in ((ANSWERED, _ANSWERED_WORDS), (LOST, _LOST_WORDS), (UNKNOWN, _UNKNOWN_WORDS))
    for word in words
    if column_key(word)
}
_FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_UNSAID = -1
_LONGEST_DELAY_MS = 86_400_000
_MEASUREMENT_ERROR = -4  # in the epoch;rtt series made from RIPE Atlas results, where -3 is a timeout
_DELAY_WORDS = {
    **dict.fromkeys((*_LOST_WORDS, "inf", "infinity"), np.nan),
    **dict.fromkeys((*_UNKNOWN_WORDS, "error"), UNKNOWN_CODE),
    **dict.fromkeys(("<1", "<1ms", "<1 ms"), 0.5),
}


def read(
    source: Source, *, timezone: str | None = None, date_order: DateOrder | None = None, interval: float | None = None
) -> list[Probes]:
    found = _Collector(source.plain_name, timezone, date_order, interval)
    layout = None
    for blocks_above, block in enumerate(_blocks(source)):
        try:
            if layout is None:
                # In a lone column of delays, an empty line is a lost probe.
                lone = (head := sniff(source.head, KNOWN)) is not None and head.width == 1
                table = read_table(source.name, block, KNOWN, NAMES, keep_empty=lone)
            else:
                table = read_rows(source.name, block, layout, NAMES)
            found.add(table)
        except InputError as error:
            above = sum(earlier.count(b"\n") for earlier in islice(source.blocks(BLOCK_BYTES), blocks_above))
            raise InputError(error.file, error.cause, error.line and error.line + above) from None
        layout = replace(table.layout, skip=0)
    return found.probes()


def _blocks(source: Source) -> Iterator[bytes]:
    """The text, without a last line that was cut short; in one piece if a row cannot be read without the others."""
    layout = sniff(source.head, KNOWN)
    if layout is None or not layout.rows:
        yield source.data()
        return
    columns = find_columns(layout)
    # Other spellings of time leave the day, or the order of day and month, to the rows around them.
    plain_times = columns is None or columns.time is None or _PLAIN_TIME.match(layout.rows[0][columns.time])
    blocks = source.blocks(BLOCK_BYTES) if plain_times and layout.width > 1 else iter([source.data()])
    held = next(blocks)
    for block in blocks:
        if block.endswith(b"\n"):
            yield held
            held = block
        else:
            held += block
    end = held.rfind(b"\n") + 1
    if _is_cut(held[end:].decode(), layout.separator, layout.rows):
        held = held[:end]
        source.notes.append(f"The last line of {source.name} is cut short, and was left out.")
    yield held


def _is_cut(line: str, separator: str, rows: list[list[str]]) -> bool:
    """Whether a last line without a line feed ends before a cell that all other rows fill, or within a status."""
    if not line.strip():
        return False
    cells = next(split_rows([line], separator))[1]
    others = rows[:-1] or rows
    always = [at for at in range(len(rows[0])) if all(row[at] for row in others)]
    final = len(cells) - 1
    if final >= len(rows[0]):
        return False
    if final < max(always, default=0) or final == 0 < len(rows[0]) - 1:
        return True
    seen = {row[final] for row in others}
    if seen <= set(STATUS_NAMES):
        return cells[final] not in STATUS_NAMES
    # The beginning of a path's name would become a path of its own.
    named = not all(cell.replace(".", "", 1).lstrip("-").isdigit() for cell in seen if cell)
    return named and cells[final] not in seen and all(seen) and any(cell.startswith(cells[final]) for cell in seen)


def probes_in(
    table: Table,
    name: str,
    timezone: str | None,
    date_order: DateOrder | None,
    interval: float | None,
    *,
    whole_ms: bool = False,
) -> list[Probes]:
    """The probes of a table; `name` is that of the path if no column gives one.

    `whole_ms` says that earlier rows showed delays in whole milliseconds, with 1 among them.
    """
    found = _Collector(name, timezone, date_order, interval)
    found.add(table)
    return found.probes(whole_ms)


class _Collector:
    """Takes the blocks of one table, and keeps 17 bytes of each row."""

    def __init__(self, name: str, timezone: str | None, date_order: DateOrder | None, interval: float | None) -> None:
        check_interval(interval)
        self._name, self._dates, self._interval = name, (timezone, date_order), interval
        self._rows = RowsByPath()
        self._clock: Clock = "order"
        self._headings, self._coded, self._names_paths = [""], False, False
        self._skipped_number: InputError | None = None

    def add(self, table: Table) -> None:
        layout, columns = table.layout, find_columns(table.layout)
        if columns is None:
            table.require("rtt_ms")
            raise InputError(table.name, "this is not a table of probes: it needs the columns time and rtt_ms")
        if not len(table):
            return
        if (sent := table.find(*SENT)) is not None and sent != columns.time and layout.kinds[sent] == "number":
            counts = table.numbers(sent)
            _refuse_sums(table, (counts > 1) & (counts < 1e6) & (counts == np.roll(counts, 1)))
        time = np.zeros(len(table)) if columns.time is None else self._times(table, columns.time, columns.clock)
        # A block may hold only rows of lost probes, which leave the host's name off.
        only_path = len(self._rows.names) == 1 and columns.source is None
        codes, names = _paths(table, columns, min(self._rows.names) if only_path else self._name)
        said = _stated_fates(table, columns)
        said = np.full(len(table), _UNSAID, np.int8) if said is None else said
        delays = [_delays(table, at) for at in columns.delays] or [np.full(len(table), np.nan)]
        if columns.seq is not None and len(names) == 1 and not self._rows.names:
            self._skipped_number = _skipped_number(table, columns.seq)
        self._rows.add(codes, names, [time, said, *delays])
        self._names_paths = columns.path is not None
        if len(columns.delays) > 1:
            self._headings = [layout.name(at) for at in columns.delays]

    def _times(self, table: Table, column: int, clock_column: int | None) -> NDArray[np.float64]:
        time, dated = table.times(column, *self._dates, clock_column)
        self._clock, self._coded = "wall" if dated else "elapsed", column_key(table.layout.name(column)) == "epoch"
        return time - time.min() if not dated and table.layout.kinds[column] == "time" else time

    def probes(self, whole_ms: bool = False) -> list[Probes]:
        if not self._rows.names:
            return []
        bounds, (time, said, *delays) = self._rows.finish()
        found = []
        for heading, rtt in zip(self._headings, delays, strict=True):
            status, notes = fates_of(rtt, said, self._coded, whole_ms)
            notes += _look_alikes(self._rows.names)
            if self._interval and self._clock != "order":
                notes += ("The table has times of its own, so --interval was not used.",)
            for name, rows in zip(self._rows.names, map(slice, bounds, bounds[1:]), strict=True):
                path = name if not heading else f"{name}: {heading}" if self._names_paths else heading
                probes = Probes(path, time[rows], status[rows], rtt[rows], self._clock, notes=notes)
                found.append(
                    evenly_spaced(probes, self._interval) if self._clock == "order" else sorted_by_time(probes)
                )
        if self._skipped_number and not found[0].lost and not found[0].unknown:
            raise self._skipped_number
        return found


def _delays(table: Table, column: int) -> NDArray[np.float64]:
    rtt = table.numbers(column, IN_MS, _DELAY_WORDS)
    if (absurd := rtt > _LONGEST_DELAY_MS).any():
        cause = "the delay is over a day: name its unit in the header, as in rtt_ns, or leave a lost probe's empty"
        raise table.error(int(absurd.argmax()), cause)
    return rtt


def _look_alikes(names: Iterable[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(plain(name).rstrip("."), name)) != name:
            return (f"Paths with names as alike as {other!r} and {name!r} were kept apart.",)
    return ()


def _refuse_sums(table: Table, summed: NDArray[np.bool_]) -> None:
    if summed.any():
        raise table.error(
            int(summed.argmax()),
            "this row sums up several probes, and the intervals need each probe: give the tool's own output",
        )


def _skipped_number(table: Table, column: int) -> InputError | None:
    """A table of the replies alone would read as no loss at all."""
    if table.layout.kinds[column] != "number" or not (skips := np.diff(np.sort(table.numbers(column))) > 1).any():
        return None
    numbers = table.numbers(column)
    if np.all((np.diff(numbers) == 1) | (numbers[1:] <= 1)):  # they only start again
        return None
    cause = "the sequence numbers skip, so lost probes seem to have no row: give each a row with an empty delay"
    return table.error(int(skips.argmax()) + 1, cause)


def _names(table: Table, column: int | None) -> tuple[NDArray[np.integer], list[str]]:
    """Logs leave the host's name off the rows of lost probes; as a path of their own those would hide the loss."""
    codes, names = (None, [""]) if column is None else table.labels(column)
    if codes is None or len(set(names) - {""}) <= 1:
        return np.zeros(len(table), np.int16), [max(names)]
    if "" in names:
        raise table.error(int((codes == names.index("")).argmax()), "this row does not say which path it is of")
    return codes, names


def _paths(table: Table, columns: Columns, name: str) -> tuple[NDArray[np.integer], list[str]]:
    codes, names = _names(table, columns.path)
    names = [label or name for label in names]
    source_codes, sources = _names(table, columns.source)
    if sources == [""]:
        return codes, names
    pairs, codes = np.unique(source_codes.astype(np.int64) * len(names) + codes, return_inverse=True)
    return codes, [between(sources[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]


def _stated_fates(table: Table, columns: Columns) -> NDArray[np.int8] | None:
    """What the columns beside the delay say of each probe."""
    if columns.status is not None:
        codes, words = table.labels(columns.status)
        fates = np.array([_FATES.get(column_key(word), _UNSAID) for word in words], np.int8)
        # Among other tools' words, the delay decides what a strange one means; among ours it is a slip.
        strict = not columns.delays or any(word.lower() in ("answered", "unknown") for word in words)
        for code, word in enumerate(words):
            if strict and word and fates[code] == _UNSAID:
                cause = f"the status is {word[:40]!r}; it must be answered, lost or unknown"
                raise table.error(int((codes == code).argmax()), cause)
        return fates[codes]
    for column, when_set in ((columns.lost, LOST), (columns.answered, ANSWERED)):
        if column is not None and column not in columns.delays and table.layout.kinds[column] != "time":
            flags = table.numbers(column, {"%": 1}, _FLAGS)
            if when_set == ANSWERED and np.nanmin(flags, initial=np.inf) > 1e6:
                continue  # the time of the reply
            full = 100 if table.layout.units[column] == "%" or np.any(flags == 100) else 1
            _refuse_sums(table, (flags != 0) & (flags != full) & ~np.isnan(flags))
            return np.where(np.isnan(flags), _UNSAID, np.where(flags > 0, when_set, 1 - when_set)).astype(np.int8)
    return None


def in_whole_ms(rtt: NDArray[np.float64]) -> bool:
    return bool(np.any(rtt == 1)) and not any(
        np.any(part % 1 > 0) for part in np.array_split(rtt, 1 + len(rtt) // 2**20)
    )


def fates_of(
    rtt: NDArray[np.float64], said: NDArray[np.int8] | None = None, coded: bool = False, whole_ms: bool = False
) -> tuple[NDArray[np.int8], tuple[str, ...]]:
    """Each probe's fate, and notes. Blanks in `rtt` the codes that stand for a loss."""
    status = np.isnan(rtt).view(np.int8)
    notes = []
    low = np.flatnonzero(rtt <= 0)
    values = rtt[low]
    # Where delays are whole milliseconds and 1 is among them, 0 is a delay under 1 ms.
    if np.any(values == 0) and (whole_ms or in_whole_ms(rtt)):
        low, values = low[values < 0], values[values < 0]
    status[low] = np.where((values == UNKNOWN_CODE) | (coded & (values == _MEASUREMENT_ERROR)), UNKNOWN, LOST)
    rtt[low] = np.nan
    if said is not None:
        values = values[said[low] == _UNSAID]
        status = said if said.min() > _UNSAID else np.where(said == _UNSAID, status, said)
        rtt[status != ANSWERED] = np.nan
    if coded and np.any(values == _MEASUREMENT_ERROR):
        notes.append("Measurement errors (code -4) are unknown: neither answered nor lost.")
    if np.any(values == 0):
        notes.append("A delay of 0 was read as a lost probe.")
    return status, tuple(notes)
