"""The quick way through an edge list that holds nothing but whole numbers."""

import numpy as np

from pathsure.compiled import kernel
from pathsure.traverse.machine import prefetch

NEW_LINE, SPACE, TAB, ZERO, HASH, PERCENT = b"\n \t0#%"
MOST_DIGITS = 18
SCATTER = 0x2545F4914F6CDD1D


def integer_rows(block: bytes, width: int, separator: str) -> np.ndarray | None:
    """The rows, or None if any is not `width` plain whole numbers: 007 and 1e5 are names, not numbers."""
    text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", dtype=np.uint8)
    numbers = np.empty(len(text) // 2 + 1, dtype=np.int64)
    count = _parse(text, width, ord(separator), numbers)
    return None if count < 0 else numbers[:count].reshape(-1, width)


class IntegerNumbering:
    """Numbers whole-number names in the order in which they are met, in memory that grows with their count."""

    def __init__(self) -> None:
        self._table = np.zeros(2 << 10, dtype=np.int64)
        self._names = np.empty(1 << 9, dtype=np.int64)
        self._count = 0

    @property
    def names(self) -> np.ndarray:
        return self._names[: self._count]

    def numbers(self, names: np.ndarray) -> np.ndarray:
        numbers, done = np.empty(len(names), dtype=np.int32), 0
        while True:
            done, self._count = _number(names, numbers, done, self._table, self._names, self._count)
            if done == len(names):
                return numbers
            known, room = self.names, len(self._names) * (4 if self._count < 1 << 21 else 2)
            self._table, self._names = np.zeros(4 * room, dtype=np.int64), np.empty(room, dtype=np.int64)
            _number(known, np.empty(len(known), dtype=np.int32), 0, self._table, self._names, 0)


@kernel
def _parse(text: np.ndarray, width: int, separator: int, numbers: np.ndarray) -> int:
    at, count, one = np.uint64(0), 0, np.uint64(1)
    while at < len(text):
        if text[at] == HASH or text[at] == PERCENT:
            while text[at] != NEW_LINE:
                at += one
        cells = 0
        while text[at] == SPACE:
            at += one
        while text[at] != NEW_LINE:
            start, value = at, 0
            while np.uint8(text[at] - ZERO) < 10:
                value = value * 10 + (text[at] - ZERO)
                at += one
            if at == start or at - start > MOST_DIGITS or (text[start] == ZERO and at - start > 1):
                return -1
            numbers[np.uint64(count)] = value
            count += 1
            cells += 1
            while text[at] == SPACE or (separator == SPACE and text[at] == TAB):
                at += one
            if text[at] == separator:
                at += one
                while text[at] == SPACE:
                    at += one
            elif separator != SPACE and text[at] != NEW_LINE:
                return -1
        if cells and cells != width:
            return -1
        at += one
    return count


@kernel
def _number(
    names: np.ndarray, numbers: np.ndarray, done: int, table: np.ndarray, known: np.ndarray, count: int
) -> tuple[int, int]:
    """Goes on from `done` until `known` is full. A slot of the table is a name plus one, then its number."""
    mask = len(table) - 2
    for place in range(done, len(names)):
        if place + 24 < len(names):
            prefetch(table, _mix(names[place + 24]) & mask)
        name = names[place]
        slot = _mix(name) & mask
        while table[np.uint64(slot)] != name + 1:
            if table[np.uint64(slot)]:
                slot = (slot + 2) & mask
            elif count == len(known):
                return place, count
            else:
                table[slot], table[slot + 1], known[count] = name + 1, count, name
                count += 1
        numbers[place] = table[np.uint64(slot + 1)]
    return len(names), count


@kernel
def _mix(name: int) -> int:
    return (name ^ name >> 32) * SCATTER >> 30
