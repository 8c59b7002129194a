"""The default forecast for traces: whether the route in use stays in use.

Traces show no costs, so there is no graph to simulate. A route is judged by its own record,
and by the records of the other routes that cross its links.
"""

import numpy as np

from pathsure.data.ragged import ranks_within
from pathsure.data.snapshots import Paths
from pathsure.subjects.routes.arrays import Floats, Ints, best_in_group, groups, scramble, totals, totals_for
from pathsure.subjects.routes.calibrate import calibrated, terms
from pathsure.subjects.routes.history import History, Routes
from pathsure.subjects.routes.link_features import WINDOW
from pathsure.subjects.routes.practice import Practice
from pathsure.subjects.routes.rhythm import Rhythm

RECENT = 8  # snapshots that say how firm a link is, and which rival is likeliest
DECAY = 0.75
DISPLACED = 0.5  # the weight of a trace from before a route first appeared
UPHEAVAL = 0.2  # the share of all routes, beyond the usual, whose change at once is one event


class Turnover:
    """How many of the routes across each link were still in use one snapshot later, and the upheavals."""

    def __init__(self, history: History, start: int) -> None:
        assert history.snapshots.used is not None
        self.tallies: dict[int, Floats] = {}
        columns = history.costs.shape[1]
        self.nothing = np.zeros((2, columns))
        lost = np.full(len(history), np.nan)
        for step in range(max(1, start), len(history)):
            earlier = Routes(history, history.snapshots.used[step - 1])
            kept, known = earlier.verdicts(step)
            self.tallies[step] = np.array([totals(earlier.links, of[earlier.owner], columns) for of in (kept, known)])
            if known.any():
                lost[step] = 1 - kept[known].mean()
        told = lost[~np.isnan(lost)]
        self.usual = float(np.median(told)) if len(told) else 0.5
        self.upheavals = np.where(lost > self.usual + UPHEAVAL, lost - self.usual, 0.0)
        # The chance, at each step, of being swept away by another. A single upheaval is weak evidence of a rate.
        self.hazard = (self.upheavals.sum() - 0.75 * self.upheavals.max()) / max(len(told), 1)

    def firmness(self, origin: int) -> Floats:
        calm = [step for step in range(max(1, origin - RECENT), origin) if not self.upheavals[step]]
        kept, seen = sum((DECAY ** (origin - 1 - step) * self.tallies[step] for step in calm), self.nothing)
        return np.asarray((kept + 1 - self.usual) / (seen + 1))


def _terms(routes: Routes, origin: int, steps: Ints, turnover: Turnover) -> Floats:
    start = max(0, origin - WINDOW)
    record, known = routes.past_optimal[start:origin], routes.past_known[start:origin]
    seen = np.logical_or.accumulate(record, axis=0)
    recency = DECAY ** np.arange(len(record))[::-1, None] * known
    weights = recency[1:] * seen[:-1]
    # A newcomer often gives way again to the route it displaced, unless an upheaval brought it.
    displaced = DISPLACED * (recency * ~seen).sum(axis=0) * (turnover.upheavals[start + record.argmax(axis=0)] == 0)
    firm = routes.least(turnover.firmness(origin)[routes.links], 1 - turnover.usual)
    used = (weights * record[1:]).sum(axis=0) + 0.5 * firm * record[-1]
    share = (used / (weights.sum(axis=0) + 0.5 + displaced))[:, None]
    rhythm = Rhythm.find(record)
    chances = share + 0.97 * rhythm.strength[:, None] * (rhythm.ahead(record, steps) - share)
    return terms(chances, (2 * (record[-1] - 1.0) * (1 - rhythm.strength))[:, None])


def in_use_chances(routes: Routes, practice: Practice, steps: Ints) -> Floats:
    """By path and step, the chance that a trace to its target follows it."""
    length = len(routes.history)
    turnover, past = Turnover(routes.history, practice.origins[0] - RECENT), []
    for origin in practice.origins:
        later, counted = practice.outcomes(origin, len(steps))
        counted &= np.cumsum(turnover.upheavals[np.minimum(origin - 1 + steps, length - 1)]) == 0
        past.append((_terms(practice.routes, origin, steps, turnover)[counted], later[counted]))
    chances = calibrated(_terms(routes, length, steps, turnover), past)
    return np.asarray(chances * (1 - turnover.hazard) ** steps * routes.ever_optimal[:, None])


def recent_use(routes: Routes) -> tuple[Floats, Ints, Paths, Floats]:
    """From recent traces between each path's ends: the share that crossed each of its links, then
    the paths that had a rival, the most used rival of each, and its share."""
    history = routes.history
    assert history.snapshots.used is not None
    recent = history.snapshots.used[-RECENT:]
    used = Paths.joined(recent)
    weight = np.repeat(DECAY ** np.arange(len(recent))[::-1], [len(part) for part in recent])
    path, route, same = routes.sightings(used)
    traced = np.maximum(np.bincount(path, weight[route], len(routes)), 1e-300)

    others = Routes(history, used.take(route[~same]))
    other_path, other_weight = path[~same], weight[route[~same]]
    columns = history.costs.shape[1]
    other_hops = other_path[others.owner] * columns + others.links
    crossed = totals_for(routes.owner * columns + routes.links, other_hops, other_weight[others.owner])
    agreeing = np.bincount(path, weight[route] * same, len(routes))[routes.owner]
    shares = np.minimum((agreeing + crossed) / traced[routes.owner], 1)

    nodes = others.paths.nodes
    prints = np.add.reduceat(scramble((ranks_within(others.paths.offsets) << 32) + nodes), others.paths.offsets[:-1])
    kind = groups(prints + scramble(~other_path))
    support = np.bincount(kind, other_weight)[kind]
    best = best_in_group(other_path, support)
    return shares, other_path[best], others.paths.take(best), support[best] / traced[other_path[best]]
