"""Moments when a node loses many links at once.

Such a loss is one event, however many links it takes, and it is usually a collector or a session
that is soon back. It says little about each link, so it is kept out of the links' own records.
"""

from dataclasses import dataclass

import numpy as np

from pathsure.subjects.routes.arrays import Flags, Floats, Ints, totals

FEWEST_LINKS = 12
LEAST_SHARE = 0.2
LONGEST = 2  # snapshots; a longer absence counts against the link
PRIOR_RETURN, PRIOR_EVENTS = 0.75, 3.0
OWN = 0.3  # the weight of a link's own outages, beside those of its ends
RECURRENCE = 0.5  # of the past rate of outages, the share expected to go on


@dataclass(frozen=True)
class Outages:
    """`excused[t, i]` marks link `i` as missing through an outage that ended, or that has only just begun."""

    excused: Flags
    return_chance: float
    rates: Floats  # for each link, the share of snapshots in which outages take links like it

    @classmethod
    def find(cls, present: Flags, sources: Ints, targets: Ints, nodes: int) -> "Outages":
        def at_nodes(links: Flags) -> Ints:
            return np.bincount(sources[links], minlength=nodes) + np.bincount(targets[links], minlength=nodes)

        excused = np.zeros_like(present)
        returned, events = PRIOR_RETURN * PRIOR_EVENTS, PRIOR_EVENTS
        for step in range(1, len(present)):
            lost = present[step - 1] & ~present[step]
            losses, degrees = at_nodes(lost), at_nodes(present[step - 1])
            usual = min(LEAST_SHARE, lost.sum() / max(present[step - 1].sum(), 1))
            hit = (losses >= FEWEST_LINKS) & (losses >= (LEAST_SHARE + usual) * degrees)
            taken = lost & (hit[sources] | hit[targets])
            if step + 1 == len(present):
                excused[step] |= taken
            elif hit.any():
                # Nodes that are hit in the same snapshot may well share one cause.
                weight = np.sqrt(hit.sum())
                returned += weight * np.mean(at_nodes(taken & present[step + 1])[hit] / losses[hit])
                events += weight
                for ahead in range(step, min(step + LONGEST, len(present) - 1)):
                    taken &= ~present[ahead]
                    excused[ahead] |= taken & present[ahead + 1 : step + LONGEST + 1].any(axis=0)
        # Outages recur at a node, and the next one may take other links.
        own, lives = excused.sum(axis=0), (present | excused).sum(axis=0)
        ends = np.append(sources, targets)
        by_node = totals(ends, np.tile(own, 2), nodes) / (
            totals(ends, np.tile(lives, 2), nodes) + FEWEST_LINKS * len(present)
        )
        rates = OWN * own / len(present) + (1 - OWN) * np.maximum(by_node[sources], by_node[targets])
        return cls(excused, returned / events, rates)

    def spared(self) -> Floats:
        """For each link, the chance that no outage, present or new, keeps it from a later snapshot."""
        return np.asarray(np.where(self.excused[-1], self.return_chance, 1.0) * (1 - RECURRENCE * self.rates))
