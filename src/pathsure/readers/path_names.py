"""Typed paths, cut into the nodes of a network. Only its names tell a separator from part of a name."""

import re
from collections.abc import Iterable
from functools import cached_property

from pathsure.data.addresses import canonical
from pathsure.data.snapshots import SILENT_NAME

_SEPARATORS = (r"[-=]*>|[→⇒]", r"\|", ",", ";", r"\s", '["“”]', "'", r"[\[\]()]")
# These stand in names as often as between them.
_JOINERS = ("-", "[–—]", "/", ":")
_ANY_GAP = re.compile(f"(?:{'|'.join(_SEPARATORS + _JOINERS)})+")
_MOST_PARTS = 24  # of one name
_SHAPED = 5000  # names that are enough to show every usual shape


class NodeNames:
    """`sample` is some lines of the file, which show whether a dash or the like stands between its nodes."""

    def __init__(self, names: Iterable[str], sample: Iterable[str] = ()) -> None:
        self._listed, self._sample = list(names), list(sample)
        self._names = {*self._listed, SILENT_NAME}

    def __contains__(self, name: str) -> bool:
        return name in self._names or (":" in name and canonical(name) in self._addresses)

    def spelled(self, name: str) -> str:
        """An IPv6 address as the network spells it."""
        return name if name in self._names or ":" not in name else self._addresses.get(canonical(name), name)

    def count(self, names: Iterable[str]) -> int:
        return sum(name in self for name in names)

    def split(self, text: str, *, within_names: bool = True) -> list[str]:
        """Cut at the marks that no name holds; and `within_names`, at others where that gives known names."""
        if text in self:
            return [text]
        pieces = [name for piece in self._gap.split(text) if (name := piece.strip()) in self or _ANY_GAP.sub("", name)]
        if not within_names:
            return pieces
        nodes = []
        for piece in pieces:
            found = [piece] if piece in self else self._longest_names(piece)
            # Left whole, a line would be a path of one node, which is always optimal.
            nodes += found if self.count(found) >= (1 if len(pieces) == 1 else max(len(found), 1)) else [piece]
        return nodes

    def resembles_none(self, text: str) -> bool:
        """Whether no node has a name of this shape, as a word has not among addresses."""
        return _shape(text) not in self._shapes

    @cached_property
    def spaced(self) -> bool:
        return " " in self._characters

    @cached_property
    def _characters(self) -> str:
        return "".join(set("".join(self._listed)))

    @cached_property
    def _addresses(self) -> dict[str, str]:
        return {canonical(name): name for name in self._listed if ":" in name}

    @cached_property
    def _shapes(self) -> set[str]:
        return set(map(_shape, self._listed[:: 1 + len(self._listed) // _SHAPED]))

    @cached_property
    def _gap(self) -> re.Pattern[str]:
        joining = [mark for mark in _JOINERS if any(self.count(re.split(mark, line)) > 1 for line in self._sample)]
        free = [mark for mark in (*_SEPARATORS, *joining) if not re.search(mark, self._characters)]
        return re.compile("|".join([*free, "\t"]))

    def _longest_names(self, text: str) -> list[str]:
        """From the left, the longest known name each time. What lies between two of them is one unknown name."""
        gaps = [gap.span() for gap in _ANY_GAP.finditer(text)]
        starts, ends = [0, *(end for _, end in gaps)], [*(start for start, _ in gaps), len(text)]
        names, part, unread = [], 0, 0
        while part < len(starts):
            lasts = reversed(range(part, min(len(ends), part + _MOST_PARTS)))
            last = next((last for last in lasts if text[starts[part] : ends[last]] in self), None)
            if last is not None:
                names += [text[starts[unread] : ends[part - 1]]] * (unread < part) + [text[starts[part] : ends[last]]]
                part, unread = last, last + 1
            part += 1
        return list(filter(None, [*names, text[starts[unread] :] if unread < len(starts) else ""]))


def _shape(name: str) -> str:
    """`core-12` and `edge-7` are alike, and `b` and `backup` are not."""
    words = re.sub(r"[^\W\d_]+", lambda run: "a" if len(run[0]) < 3 else "A" if run[0].isupper() else "w", name)
    return re.sub(r"\d+", "0", words)
