"""One network seen several times, and lists of paths through it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from pathsure.data.ragged import Numbering, offsets_of, ranks_within

SILENT_NAME = "*"


@dataclass(frozen=True, eq=False)
class Snapshots:
    """A series of graphs, oldest first, whose nodes share one numbering.

    The links of snapshot `i` are rows `offsets[i]:offsets[i + 1]` of `sources`, `targets` and
    `costs`. An undirected link is stored once. `times` holds seconds since 1970 UTC, or is None
    where the snapshots are numbered rather than dated. Snapshots made from traces also hold the
    routes that were `used`.
    """

    names: Sequence[str]
    labels: tuple[str, ...]
    times: NDArray[np.float64] | None
    offsets: NDArray[np.int64]
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    costs: NDArray[np.float64]
    directed: bool
    used: tuple[Paths, ...] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def steps(self) -> NDArray[np.int64]:
        """The snapshot that each link row belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def noting(self, *notes: str) -> Snapshots:
        return replace(self, notes=(*self.notes, *notes))

    def part(self, start: int, stop: int) -> Snapshots:
        """Snapshots `start` to `stop - 1`, with the same node numbers."""
        rows = slice(self.offsets[start], self.offsets[stop])
        return replace(
            self,
            labels=self.labels[start:stop],
            times=None if self.times is None else self.times[start:stop],
            offsets=self.offsets[start : stop + 1] - self.offsets[start],
            sources=self.sources[rows],
            targets=self.targets[rows],
            costs=self.costs[rows],
            used=self.used and self.used[start:stop],
        )

    def link_keys(self, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> NDArray[np.int64]:
        """One number for each link, the same in every snapshot: `source * len(names) + target`."""
        if not self.directed:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        return sources * len(self.names) + targets

    def first_seen(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Source, target and first snapshot of every distinct link."""
        _, rows = np.unique(self.link_keys(self.sources, self.targets), return_index=True)
        return self.sources[rows], self.targets[rows], self.steps[rows]


@dataclass(frozen=True, eq=False)
class Paths:
    """Paths as node numbers: path `i` is `nodes[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.int64]
    nodes: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Paths:
        return cls(offsets_of([len(row) for row in rows]), np.fromiter(chain.from_iterable(rows), np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Paths]) -> Paths:
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(offsets_of(lengths), np.concatenate([part.nodes for part in parts]))

    def take(self, paths: NDArray[np.int64]) -> Paths:
        lengths = np.diff(self.offsets)[paths]
        return Paths(offsets_of(lengths), self.nodes[spans(self.offsets[paths], lengths)])

    @property
    def starts(self) -> NDArray[np.int64]:
        return self.nodes[self.offsets[:-1]]

    @property
    def ends(self) -> NDArray[np.int64]:
        return self.nodes[self.offsets[1:] - 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, path: int) -> NDArray[np.int64]:
        return self.nodes[self.offsets[path] : self.offsets[path + 1]]

    @property
    def hops(self) -> NDArray[np.int64]:
        """The number of links in each path."""
        return np.diff(self.offsets) - 1

    @property
    def hop_starts(self) -> NDArray[np.int64]:
        """For each link of each path in turn, the place in `nodes` where it begins."""
        return np.delete(np.arange(len(self.nodes)), self.offsets[1:] - 1)


def with_paths(snapshots: Snapshots, rows: Iterable[Sequence[str]]) -> tuple[Snapshots, Paths]:
    """Number the nodes of named paths. A name that no snapshot holds becomes a node with no link."""
    numbers = Numbering(zip(snapshots.names, range(len(snapshots.names)), strict=True))
    paths = Paths.of([[numbers[name] for name in row] for row in rows])
    return replace(snapshots, names=list(numbers)), paths


def spans(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranges `start:start + length`, joined end to end."""
    return np.repeat(starts, lengths) + ranks_within(offsets_of(lengths))
