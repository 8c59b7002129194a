"""Settle a spelling that fits several names, mention by mention, from the node at the other end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pathsure.data.snapshots import Paths, Snapshots, spans
from pathsure.subjects.routes.arrays import Floats, Ints, best_in_group, totals_for

NEW_NEIGHBOUR = 0.08  # the share of a node's mentions that sit beside a neighbour seen only there
LISTED_TWICE = 0.01  # the chance that a snapshot holds one link under two spellings
ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Mentions:
    """Each use of a spelling: the sources of all links, their targets, then the nodes of paths.

    Mentions `tails[i]` and `heads[i]` are linked in snapshot `steps[i]`, or in a path at -1.
    """

    spelling: Ints
    tails: Ints
    heads: Ints
    steps: Ints
    directed: bool

    @classmethod
    def of(cls, snapshots: Snapshots, paths: Paths) -> Mentions:
        links = np.arange(len(snapshots.sources))
        hops = paths.hop_starts + 2 * len(links)
        return cls(
            np.concatenate([snapshots.sources, snapshots.targets, paths.nodes]),
            np.concatenate([links, hops]),
            np.concatenate([links + len(links), hops + 1]),
            np.concatenate([snapshots.steps, np.full(len(hops), -1)]),
            snapshots.directed,
        )


def settle(mentions: Mentions, child: Ints, name: Ints, expected: Floats) -> tuple[Ints, Floats]:
    """The name behind each mention, and the chance that it is right.

    Spelling `child[i]` is expected `expected[i]` times from `name[i]`; rows are sorted by child.
    """
    share = expected / np.bincount(child, expected)[child]
    best = best_in_group(child, share)
    place = np.searchsorted(child[best], mentions.spelling)
    chosen, sureness = name[best][place], share[best][place]
    doubtful = np.flatnonzero(sureness < 1 - 1e-6)
    if not len(doubtful):
        return chosen, sureness

    first = np.searchsorted(child, mentions.spelling[doubtful])
    choices = np.searchsorted(child, mentions.spelling[doubtful], "right") - first
    rows, doubt = spans(first, choices), np.repeat(np.arange(len(doubtful)), choices)
    options = _Options(mentions, doubtful[doubt], name[rows])
    for turn in range(ROUNDS):
        # At first only sure mentions give evidence, so that guesses do not confirm each other.
        trust = np.where(sureness > (0.9 if turn == 0 else 0.6), sureness, 0.0)
        scores = share[rows] * options.support(chosen, trust)
        scores /= np.bincount(doubt, scores)[doubt]
        best = best_in_group(doubt, scores)
        chosen[doubtful], sureness[doubtful] = name[rows[best]], scores[best]
    return chosen, sureness


class _Options:
    """The names that doubtful mentions could have, each beside the links of its mention."""

    def __init__(self, mentions: Mentions, mention: Ints, name: Ints) -> None:
        self.size = len(mention)
        near = np.concatenate([mentions.tails, mentions.heads])
        far = np.concatenate([mentions.heads, mentions.tails])
        role = np.repeat([0, int(mentions.directed)], len(mentions.tails))
        step = np.tile(mentions.steps + 1, 2)
        self.near, self.far, self.role, self.step = near, far, role, step
        order = np.argsort(near, kind="stable")
        first = np.searchsorted(near[order], mention)
        links = np.searchsorted(near[order], mention, "right") - first
        self.option = np.repeat(np.arange(len(mention)), links)
        self.end = order[spans(first, links)]
        self.name = name[self.option]

    def support(self, chosen: Ints, trust: Floats) -> Floats:
        """How much likelier each option makes the neighbours of its mention than chance does."""
        size, steps = max(chosen.max(), self.name.max(initial=0)) + 1, self.step.max(initial=0) + 1
        near, far = chosen[self.near], chosen[self.far] * 2 + self.role
        weight = trust[self.near] * trust[self.far]
        wanted = np.zeros(size, bool)
        wanted[self.name] = True
        kept = wanted[near]
        keys = (near * 2 * size + far)[kept]
        asked = self.name * 2 * size + far[self.end]
        own = np.where(near[self.end] == self.name, weight[self.end], 0.0)
        step = self.step[self.end]
        together = totals_for(asked, keys, weight[kept]) - own
        already = totals_for(asked * steps + step, keys * steps + self.step[kept], weight[kept]) - own
        mentioned = np.bincount(near, weight, size)[self.name] - own
        usual = np.bincount(far)[far[self.end]] / len(far)
        familiar = np.maximum(together, 0) / (mentioned + 1) / usual
        ratio = NEW_NEIGHBOUR + 1 / (mentioned + 1) + familiar
        ratio *= np.where((step > 0) & (already > 0.5), LISTED_TWICE, 1.0)
        return np.exp(np.bincount(self.option, np.log(ratio), self.size))
