"""Probes in a table: CSV as people save it."""

import numpy as np
from numpy.typing import NDArray

from pathsure.data.probes import ANSWERED, LOST, STATUS_NAMES, UNKNOWN, Clock, Probes
from pathsure.errors import InputError
from pathsure.readers.probes.building import UNKNOWN_CODE, between, check_interval, evenly_spaced, split_paths
from pathsure.readers.probes.columns import KNOWN, NAMES, SENT, Columns, find_columns
from pathsure.readers.source import Source
from pathsure.readers.tabular import IN_MS, Table, column_key, read_table, sniff, text_of
from pathsure.readers.tabular.layout import split_rows
from pathsure.readers.times import DateOrder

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
_MEASUREMENT_ERROR = -4  # in the epoch;rtt series made from RIPE Atlas results, where -3 is a timeout
_DELAY_WORDS = {
    **dict.fromkeys((*_LOST_WORDS, "inf", "infinity"), np.nan),
    **dict.fromkeys((*_UNKNOWN_WORDS, "error"), UNKNOWN_CODE),
    **dict.fromkeys(("<1", "<1ms", "<1 ms"), 0.5),
}


def read(
    source: Source, *, timezone: str | None = None, date_order: DateOrder | None = None, interval: float | None = None
) -> list[Probes]:
    layout, data = sniff(source.head, KNOWN), text_of(source)
    if isinstance(data, bytes) and layout is not None and layout.rows:
        end = data.rfind(b"\n") + 1
        if _is_cut(data[end:].decode(), layout.separator, layout.rows):
            data = data[:end]
            source.notes.append(f"The last line of {source.name} is cut short, and was left out.")
    # In a lone column of delays, an empty line is a lost probe.
    table = read_table(source.name, data, KNOWN, NAMES, keep_empty=layout is not None and layout.width == 1)
    return probes_in(table, source.plain_name, timezone, date_order, interval)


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
    check_interval(interval)
    columns = find_columns(table.layout)
    if columns is None:
        table.require("rtt_ms")
        raise InputError(table.name, "this is not a table of probes: it needs the columns time and rtt_ms")
    if (sent := table.find(*SENT)) is not None and sent != columns.time and table.layout.kinds[sent] == "number":
        counts = table.numbers(sent)
        _refuse_sums(table, (counts > 1) & (counts < 1e6) & (counts == np.roll(counts, 1)))
    clock: Clock = "order"
    time = np.zeros(len(table))
    if columns.time is not None:
        time, dated = table.times(columns.time, timezone, date_order, columns.clock)
        clock = "wall" if dated else "elapsed"
        if not dated and table.layout.kinds[columns.time] == "time":
            time = time - time.min()
    codes, names = _paths(table, columns, name)
    said = _stated_fates(table, columns)
    found = []
    delays: list[int | None] = [*columns.delays] or [None]
    for column in delays:
        rtt = np.full(len(table), np.nan) if column is None else table.numbers(column, IN_MS, _DELAY_WORDS)
        coded = columns.time is not None and column_key(table.layout.name(columns.time)) == "epoch"
        status, notes = fates_of(rtt, said, coded, whole_ms)
        labels = names
        if column is not None and len(columns.delays) > 1:
            heading = table.layout.name(column)
            labels = [heading] if columns.path is None else [f"{label}: {heading}" for label in names]
        whole = Probes("", time, status, rtt, clock, notes=notes)
        found += split_paths(whole, codes, labels)
    if columns.time is None:
        found = [evenly_spaced(each, interval) for each in found]
    if columns.seq is not None and len(names) == 1:
        _refuse_missing_rows(table, columns.seq, found[0])
    return found


def _refuse_sums(table: Table, summed: NDArray[np.bool_]) -> None:
    if summed.any():
        raise table.error(
            int(summed.argmax()),
            "this row sums up several probes, and the intervals need each probe: give the tool's own output",
        )


def _refuse_missing_rows(table: Table, column: int, probes: Probes) -> None:
    """A table of the replies alone would read as no loss at all."""
    if not probes.lost and not probes.unknown and table.layout.kinds[column] == "number":
        numbers = table.numbers(column)
        skips = np.diff(np.sort(numbers)) > 1
        if skips.any() and not _only_restarts(numbers):
            raise table.error(
                int(skips.argmax()) + 1,
                "the sequence numbers skip, so lost probes seem to have no row: give each a row with an empty delay",
            )


def _only_restarts(numbers: NDArray[np.float64]) -> bool:
    return bool(np.all((np.diff(numbers) == 1) | (numbers[1:] <= 1)))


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
    return bool(np.any(rtt == 1) and not np.any(rtt % 1 > 0))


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
