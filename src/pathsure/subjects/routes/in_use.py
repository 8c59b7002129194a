"""The default forecast for traces: whether the route in use stays in use.

Traces show no costs, so there is no graph to simulate. A net learns from each route's own record,
and from the records of the other routes that cross its links.
"""

import numpy as np
from scipy.special import expit, logit

from pathsure.data.snapshots import Paths
from pathsure.data.traces import ranks_within
from pathsure.subjects.routes.arrays import Floats, Ints, Tally, best_in_group, groups, scramble
from pathsure.subjects.routes.history import Routes
from pathsure.subjects.routes.link_features import WINDOW, decayed_mean, steps_since
from pathsure.subjects.routes.net import Cases, Committee, step_curves
from pathsure.subjects.routes.practice import Practice
from pathsure.subjects.routes.rhythm import Rhythm

RECENT = 8  # snapshots that say how firm a link is, and which rival is likeliest


class Firmness:
    """For each link, the share of routes across it that were still in use one snapshot later."""

    def __init__(self, routes: Routes) -> None:
        self.history = routes.history
        self.tallies: dict[int, Floats] = {}

    def _tally(self, step: int) -> Floats:
        if step not in self.tallies:
            assert self.history.snapshots.used is not None
            earlier = Routes(self.history, self.history.snapshots.used[step - 1])
            columns = self.history.costs.shape[1]
            self.tallies[step] = np.array(
                [np.bincount(earlier.links, flags[earlier.owner], columns) for flags in earlier.verdicts(step)]
            )
        return self.tallies[step]

    def before(self, origin: int, rate: float) -> Floats:
        tallies = [self._tally(step) for step in range(max(1, origin - RECENT), origin)]
        kept, seen = np.tensordot(rate ** np.arange(len(tallies))[::-1], tallies, 1)
        return np.asarray((kept + 0.5) / (seen + 1))


def _cases(routes: Routes, origin: int, steps: Ints, firmness: Firmness) -> Cases:
    start = max(0, origin - WINDOW)
    record, known = routes.past_optimal[start:origin], routes.past_known[start:origin]
    changed = record[1:] != record[:-1]
    share = ((record & known).sum(axis=0) + 0.5) / (known.sum(axis=0) + 1)
    rhythm = Rhythm.find(record)
    columns = [
        record[-1],
        decayed_mean(record, 0.5),
        decayed_mean(record, 0.8),
        share,
        record.all(axis=0),
        decayed_mean(changed, 0.8),
        record[-1] * changed.any(axis=0) / (steps_since(changed) + 1),
        ~record[-1] * np.log1p(steps_since(record)),
        (record & known).sum(axis=0) == 1,
        ~known[-1],
        routes.least(decayed_mean(np.isfinite(routes.history.costs[start:origin]), 0.5)[routes.links], 1.0),
    ]
    for rate in (0.3, 0.9):
        firm = firmness.before(origin, rate)[routes.links]
        columns += [routes.least(firm, 1.0), routes.total(firm) / np.maximum(routes.total(np.ones(len(firm))), 1)]
    prior = np.repeat(0.5 * share[:, None] + 0.5 * np.clip(columns[1], 0.03, 0.97)[:, None], len(steps), axis=1)
    pull = 0.97 * rhythm.strength[:, None] * (rhythm.ahead(record, steps) - prior)
    offset = logit(prior + pull).astype(np.float32)[:, :, None]
    return Cases(np.stack(columns, axis=1, dtype=np.float32), step_curves(len(routes), steps, 2 * pull), offset)


def in_use_chances(routes: Routes, practice: Practice, steps: Ints, rng: np.random.Generator) -> Floats:
    """By path and step, the chance that a trace to its target follows it."""
    firmness = Firmness(routes)
    cases, outcomes, known = [], [], []
    for origin in practice.origins:
        later, counted = practice.outcomes(origin, len(steps))
        rows = np.flatnonzero(counted.any(axis=1))
        cases.append(_cases(practice.routes, origin, steps, firmness).take(rows))
        outcomes.append(later[rows, :, None])
        known.append(counted[rows, :, None])
    now, training = _cases(routes, len(routes.history), steps, firmness), Cases.joined(cases)
    if not len(training.features):
        return np.asarray(expit(now.offset[:, :, 0]), np.float64)
    # Routes to neighbouring targets share most of their hops, and change together.
    distinct = len(training.features) // 10
    nets = Committee(training, np.concatenate(outcomes), np.concatenate(known), distinct, rng)
    return nets.chances(now)[:, :, 0] * routes.past_optimal.any(axis=0)[:, None]


def recent_use(routes: Routes) -> tuple[Floats, Ints, Paths, Floats]:
    """From recent traces between each path's ends: the share that crossed each of its links, then
    the paths that had a rival, the most used rival of each, and its share."""
    history = routes.history
    assert history.snapshots.used is not None
    recent = history.snapshots.used[-RECENT:]
    used = Paths.joined(recent)
    weight = np.repeat(0.7 ** np.arange(len(recent))[::-1], [len(part) for part in recent])
    path, route, same = routes.sightings(used)
    totals = np.maximum(np.bincount(path, weight[route], len(routes)), 1e-300)

    others = Routes(history, used.take(route[~same]))
    other_path, other_weight = path[~same], weight[route[~same]]
    columns = history.costs.shape[1]
    crossed = Tally(other_path[others.owner] * columns + others.links, other_weight[others.owner])
    agreeing = np.bincount(path, weight[route] * same, len(routes))[routes.owner]
    shares = np.minimum((agreeing + crossed[routes.owner * columns + routes.links]) / totals[routes.owner], 1)

    nodes = others.paths.nodes
    prints = np.add.reduceat(scramble((ranks_within(others.paths.offsets) << 32) + nodes), others.paths.offsets[:-1])
    kind = groups(prints + scramble(~other_path))[0]
    support = np.bincount(kind, other_weight)[kind]
    best = best_in_group(other_path, support)
    return shares, other_path[best], others.paths.take(best), support[best] / totals[other_path[best]]
