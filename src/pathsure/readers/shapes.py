"""Machine-written text, read a shape at a time.

The shape of a line is the line with every digit set to 0. A log of a million lines has a few dozen shapes, and
lines of one shape hold their numbers in the same columns. So a pattern, however tolerant and slow, is matched once
for each shape, and NumPy then reads the digits of all its lines together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int]
Letters = NDArray[np.uint8]

# Splitting off one shape costs a pass over the lines that are left; past this many, sorting them is cheaper.
_SHAPES_SPLIT_ONE_BY_ONE = 6
_POWERS = 10.0 ** np.arange(18, -1, -1)


class Group(NamedTuple):
    """The lines of one shape: their positions in the text, rising, and their bytes, one row a line."""

    shape: str
    rows: NDArray[np.intp]
    letters: Letters


def group_lines(text: bytes) -> Iterator[Group]:
    """Group by shape the non-empty lines of UTF-8 `text` that end in a line feed."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    lengths = ends.copy()
    lengths[1:] -= ends[:-1] + 1
    starts = ends - lengths
    keys = lengths.astype(np.uint16) if lengths.max(initial=0) < 2**16 else lengths  # radix sort
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        if len(rows) and (length := int(lengths[rows[0]])):
            windows = np.ndarray(len(text) - length + 1, f"V{length}", text, strides=(1,))
            yield from _split(rows, windows[starts[rows]].view(np.uint8).reshape(-1, length))


def _split(rows: NDArray[np.intp], letters: Letters) -> Iterator[Group]:
    values = letters - np.uint8(ord("0"))
    values *= (values < 10).view(np.uint8)
    shapes = np.subtract(letters, values, out=values)
    width = shapes.shape[1]
    for _ in range(_SHAPES_SPLIT_ONE_BY_ONE):
        first = shapes[0].tobytes()
        if shapes.tobytes() == first * len(rows):
            yield Group(_decode(first), rows, letters)
            return
        same = shapes.view(f"S{width}")[:, 0] == shapes.view(f"S{width}")[0, 0]
        yield Group(_decode(first), rows[same], letters.compress(same, axis=0))
        rows, letters, shapes = rows[~same], letters.compress(~same, axis=0), shapes.compress(~same, axis=0)
    for which in same_rows(shapes):
        yield Group(_decode(shapes[which[0]].tobytes()), rows[which], letters[which])


def same_rows(letters: Letters) -> list[NDArray[np.intp]]:
    """The positions of each distinct row."""
    keys = np.ascontiguousarray(letters).view(f"S{letters.shape[1]}")[:, 0]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    return np.split(order, np.flatnonzero(keys[1:] != keys[:-1]) + 1)


def _decode(shape: bytes) -> str:
    return shape.decode(errors="surrogateescape")


def shape_of(text: str) -> str:
    return text.translate(_TO_ZERO)


_TO_ZERO = str.maketrans("123456789", "000000000")


def columns(shape: str, span: Span) -> Span:
    """Where the characters `shape[start:end]` lie in the line's bytes."""
    if shape.isascii():
        return span
    start, end = (len(shape[:at].encode(errors="surrogateescape")) for at in span)
    return start, end


def number(letters: Letters, span: Span) -> NDArray[np.float64]:
    """The number that each line holds in these columns: digits, with at most one mark before the decimals."""
    start, end = span
    mark = next((at for at, letter in enumerate(letters[0, start:end].tolist(), start) if letter in b".,:"), end)
    whole = _whole(letters[:, start:mark])
    decimals = min(end - mark - 1, 9)
    if decimals <= 0:
        return whole
    fraction, scale = _whole(letters[:, mark + 1 : mark + 1 + decimals]), 10.0**decimals
    # One division rounds as float() does, as long as the digits fit a double.
    return (whole * scale + fraction) / scale if end - start <= 16 else whole + fraction / scale


def _whole(digits: Letters) -> NDArray[np.float64]:
    width = digits.shape[1]
    if width > len(_POWERS):
        return np.full(len(digits), np.inf)
    total = np.zeros(len(digits))
    for first in range(0, width, 9):  # nine digits fit 32 bits
        part = np.zeros(len(digits), np.uint32)
        count = min(9, width - first)
        for column in range(first, first + count):
            part *= np.uint32(10)
            part += digits[:, column]
        total = total * 10.0**count + (part - np.uint32(ord("0") * (10**count // 9) % 2**32))
    return total
