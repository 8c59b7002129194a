"""The bytes of a pipe or a growing file, in batches, without ever blocking for long."""

import os
import select
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

BATCH_BYTES = 1 << 21
TICK_S = 0.1

_REMEMBERED_BYTES = 256


@dataclass(frozen=True)
class Batch:
    """`data` is empty when nothing came. `after` is set on the first batch since a rotation."""

    data: bytes
    caught_up: bool
    after: Literal["renaming", "truncation"] | None = None


def until_end(descriptor: int) -> Iterator[Batch]:
    """A pipe until it is closed, or a file until its end. What comes within a tick makes one batch."""
    ended = False
    while not ended:
        data, due = bytearray(), time.monotonic() + TICK_S
        while not ended and len(data) < BATCH_BYTES and (left := due - time.monotonic()) > 0:
            if _is_file(descriptor) or select.select([descriptor], [], [], left)[0]:
                piece = os.read(descriptor, BATCH_BYTES - len(data))
                data += piece
                ended = not piece
        yield Batch(bytes(data), caught_up=not ended and len(data) < BATCH_BYTES and not _is_file(descriptor))


def _is_file(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def following(path: Path) -> Iterator[Batch]:
    """A file from its start and for ever, and then whichever file takes its name."""
    after: Literal["renaming", "truncation"] | None = None
    while True:
        with path.open("rb", buffering=0) as file:
            seen = b""
            while True:
                # Asked before the read, so that the old file's last lines are not missed.
                replaced = _is_replaced(path, file.fileno())
                offset, data = file.tell(), file.read(BATCH_BYTES)
                # The size alone would miss a file that was emptied and has grown again.
                if os.pread(file.fileno(), len(seen), offset - len(seen)) != seen:
                    file.seek(0)
                    seen, after = b"", "truncation"
                    continue
                if replaced and not data:
                    after = "renaming"
                    break
                seen, caught_up = (seen + data[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:], len(data) < BATCH_BYTES
                # A writer that does not append leaves a hole where the emptied part was.
                yield Batch(data.lstrip(b"\0") if after else data, caught_up, after)
                after = None if data.strip(b"\0") else after
                if caught_up and not replaced:
                    time.sleep(TICK_S)


def _is_replaced(path: Path, descriptor: int) -> bool:
    """The writer keeps to the old file until it is told of the new one, so an empty one does not count yet."""
    try:
        named = path.stat()
    except FileNotFoundError:
        return False
    return named.st_size > 0 and not os.path.samestat(named, os.fstat(descriptor))
