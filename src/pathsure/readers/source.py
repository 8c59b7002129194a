"""One input: a file or standard input, plain or compressed, in any text encoding."""

import codecs
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeGuard

import charset_normalizer
from xopen import xopen

from pathsure.errors import InputError, UsageError

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 24
MAX_LINE_BYTES = 1 << 26
# Logs compress by 10 to 50 times. Past both of these limits a file is a decompression bomb.
MAX_EXPANSION, MAX_EXPANDED_BYTES = 200, 1 << 28
# A folder that holds this file is one stored object, not a set of inputs.
STORE_MARKER = "pathsure.json"


class Source:
    """`name` is what messages call it. `path` can be read many times: a pipe is first copied to a scratch file."""

    def __init__(self, location: Location, *, in_folder: bool = False) -> None:
        self.name = "standard input" if location == "-" else os.fspath(location)
        self.path = Path(location)
        self.in_folder = in_folder
        self.notes: list[str] = []
        if location == "-":
            self._keep(sys.stdin.buffer)
        elif not self.path.exists():
            raise InputError(self.name, "no such file or folder")
        elif not self.path.is_file() and not self.path.is_dir():
            with self.path.open("rb") as pipe:
                self._keep(pipe)

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    def _keep(self, pipe: IO[bytes]) -> None:
        with tempfile.NamedTemporaryFile(prefix="pathsure-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(pipe, copy)

    @property
    def plain_name(self) -> str:
        """The file's name without its folder or a compression suffix."""
        return re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", Path(self.name).name)

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(self.name, cause, line)

    def raw(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The decompressed bytes, about `size` at a time. A cut archive gives what it holds, and a note."""
        pieces: list[bytes] = []
        held = total = 0
        try:
            limit = max(MAX_EXPANDED_BYTES, MAX_EXPANSION * self.path.stat().st_size)
            with xopen(self.path, "rb", threads=0) as stream:
                while piece := stream.read1(size):  # type: ignore[attr-defined]
                    pieces.append(piece)
                    held, total = held + len(piece), total + len(piece)
                    if total > limit:
                        raise self.error(f"expands to over {MAX_EXPANSION} times its size; decompress it first")
                    if held >= size:
                        yield b"".join(pieces)
                        pieces, held = [], 0
        except EOFError:
            if (note := f"{self.name} is cut short; what it holds was read.") not in self.notes:
                self.notes.append(note)
        except InputError:
            raise
        except Exception as error:  # each decompressor has its own class of error
            raise self.error(getattr(error, "strerror", None) or f"cannot be decompressed ({error})") from error
        if pieces:
            yield b"".join(pieces)

    @cached_property
    def head_bytes(self) -> bytes:
        return b"" if self.path.is_dir() else next(self.raw(HEAD_BYTES), b"")[:HEAD_BYTES]

    @cached_property
    def encoding(self) -> str | None:
        """The text encoding, or `None` for a binary file."""
        sample = self.head_bytes
        if len(sample) == HEAD_BYTES and (cut := sample.rfind(b"\n")) > 0:
            sample = sample[: cut + cut % 2]  # end on a whole character, also in UTF-16
        match = charset_normalizer.from_bytes(sample, preemptive_behaviour=False, threshold=0.5).best()
        return None if match is None else "utf_8" if match.encoding == "ascii" else match.encoding

    @cached_property
    def head(self) -> str:
        """The text of the first 64 KiB, with `\\n` line ends; empty for a binary file. Its last line may be cut."""
        text = self.head_bytes.decode(self.encoding, errors="replace") if self.encoding else ""
        return _unix_lines(text.encode()).decode()

    def _utf8(self, size: int) -> Iterator[bytes]:
        if self.encoding is None:
            raise self.error("is not a text file")
        decode = codecs.getincrementaldecoder(self.encoding)(errors="replace").decode
        for piece in self.raw(size):
            yield piece if self.encoding == "utf_8" and piece.isascii() else decode(piece).encode()

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """UTF-8 blocks of whole lines with `\\n` ends. Only the last may lack one: the file ended within a line."""
        rest = b""
        for piece in self._utf8(size):
            # A last carriage return waits for the line feed that may follow it.
            cut = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r", 0, -2) + 1)
            if cut:
                yield _unix_lines(b"".join((rest, memoryview(piece)[:cut])))
                rest = piece[cut:]
            elif len(rest := rest + piece) > MAX_LINE_BYTES:
                raise self.error(f"has a line of over {MAX_LINE_BYTES >> 20} MiB")
        if rest:
            yield _unix_lines(rest)

    def data(self) -> bytes:
        """The whole text as UTF-8 with `\\n` line ends. Lines may be of any length, as in JSON."""
        return _unix_lines(b"".join(self._utf8(BLOCK_BYTES)))

    def text(self) -> str:
        return self.data().decode()


def _unix_lines(block: bytes) -> bytes:
    block = block.removeprefix(codecs.BOM_UTF8)
    if b"\r" in block:  # Windows programs write \r\r\n when their own \r\n passes through a text stream
        block = block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block


def is_location(value: Any) -> TypeGuard[Locations]:
    """Whether `value` names files, as opposed to holding data."""
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, str | os.PathLike) for item in value)
    return isinstance(value, str | os.PathLike)


def sources(locations: Locations) -> list[Source]:
    """The named files, and the visible files under the named folders, each once."""
    found: dict[Path, Source] = {}
    for location in [locations] if isinstance(locations, str | os.PathLike) else locations:
        for source in _expand(Source(location)):
            found.setdefault(source.path.resolve(), source)
    if not found:
        raise UsageError("no input files were found")
    return list(found.values())


def _expand(source: Source) -> Iterator[Source]:
    if not source.path.is_dir() or (source.path / STORE_MARKER).is_file():
        yield source
        return
    for child in sorted(source.path.iterdir()):
        if not child.name.startswith(".") and (child.is_file() or (child.is_dir() and not child.is_symlink())):
            yield from _expand(Source(child, in_folder=True))
