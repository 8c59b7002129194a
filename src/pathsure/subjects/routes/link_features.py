"""What the past says about each link: its own record, that of its ends, and any rhythm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pathsure.data.graph import Graph
from pathsure.subjects.routes.arrays import Flags, Floats, Ints, groups, logit, totals
from pathsure.subjects.routes.history import History
from pathsure.subjects.routes.net import Cases, step_curves
from pathsure.subjects.routes.outages import Outages
from pathsure.subjects.routes.rhythm import Rhythm
from pathsure.traverse.components import weak_components

WINDOW = 60  # snapshots that a link's record covers
USE_FEATURES = 3  # the last ones, which come from the paths across a link


@dataclass(frozen=True)
class LinkPast:
    """The links seen in the `WINDOW` snapshots before an origin. `links` are their columns in the history."""

    history: History
    links: Ints
    costs: Floats
    present: Flags
    held: Floats  # the costs, with each gap filled by the cost before it
    outages: Outages
    rhythm: Rhythm

    @classmethod
    def before(cls, history: History, origin: int) -> "LinkPast":
        costs = history.costs[max(0, origin - WINDOW) : origin]
        links = np.flatnonzero(np.isfinite(costs).any(axis=0))
        costs = np.take(costs, links, axis=1)
        present = np.isfinite(costs)
        held = costs.copy()
        before = costs[present.argmax(axis=0), np.arange(len(links))]
        for row, there in zip(held, present, strict=True):
            np.copyto(row, before, where=~there)
            before = row
        rhythm = Rhythm.find(costs)
        ends = history.sources[links], history.targets[links]
        outages = Outages.find(present | (rhythm.strength > 0.4), *ends, history.nodes)
        return cls(history, links, costs, present, held, outages, rhythm)

    @cached_property
    def record(self) -> Flags:
        """Where each link was present, or missing only through an outage."""
        return self.present | self.outages.excused

    @property
    def ends(self) -> tuple[Ints, Ints]:
        return self.history.sources[self.links], self.history.targets[self.links]


def decayed_mean(rows: np.ndarray, rate: float) -> Floats:
    """The mean over the first axis, each row weighing `rate` times the next. Rate 0 keeps the last alone."""
    weights = rate ** np.arange(len(rows) - 1, -1, -1.0)
    return np.asarray(weights / weights.sum() @ rows)


def steps_since(happened: Flags) -> Ints:
    """For each column, the rows since it was last true; all of them if it never was."""
    return np.where(happened.any(axis=0), happened[::-1].argmax(axis=0), len(happened))


def companions(past: LinkPast) -> Ints:
    """A group number for each link, shared by links that have come and gone together.

    Links with the same record are one group if they meet at a node, or, where the record is too
    eventful to be shared by chance, wherever they are.
    """
    present, count = past.present, len(past.links)
    flips = (present[1:] != present[:-1]).sum(axis=0)
    record = (present.astype(np.uint64) << np.arange(len(present), dtype=np.uint64)[:, None]).sum(axis=0)
    _, pattern, sharers = np.unique(record, return_inverse=True, return_counts=True)
    # A record is striking when far more links share it than share the others with as many flips.
    flips_of = np.zeros(len(sharers), np.int64)
    flips_of[pattern] = flips
    ways = 2 * np.cumprod(np.append(1, (len(present) - 1 - np.arange(len(present) - 1)) / np.arange(1, len(present))))
    by_chance = np.bincount(flips, minlength=len(ways))[flips] / ways[flips]
    striking = (flips >= 4) & (by_chance < 0.05)
    sources, targets = past.ends
    nodes = past.history.nodes
    moving = np.flatnonzero(flips > 0)
    places = np.concatenate([(pattern * nodes + np.where(striking, 0, end))[moving] for end in (sources, targets)])
    # The two directions of a link go together even before either has changed.
    both_ways = -1 - ((pattern * nodes + np.minimum(sources, targets)) * nodes + np.maximum(sources, targets))
    meeting = groups(np.append(places, both_ways)) + count
    member = np.concatenate([moving, moving, np.arange(count)])
    return groups(weak_components(Graph.from_links(member, meeting, int(meeting.max(initial=0)) + 1))[:count])


def link_cases(past: LinkPast, group: Ints, uses: Ints, steps: Ints) -> Cases:
    """The inputs for two outcomes of each link: that it exists, and that its cost is not the last one seen.

    `uses` counts the best paths across each link: such links last longer than others with the same record.
    """
    present, length = past.record, len(past.record)
    now, cost = present[-1], past.held[-1]
    age = length - present.argmax(axis=0)
    flipped = present[1:] != present[:-1]
    repriced = past.held[1:] != past.held[:-1]
    run, share = steps_since(flipped) + 1, present.sum(axis=0) / age
    losses = (flipped & present[:-1]).sum(axis=0)
    settled, usual = decayed_mean(present, 0.8), np.mean(cost) or 1.0
    ever_flipped, ever_repriced = flipped.any(axis=0), repriced.any(axis=0)
    since_repriced = ever_repriced / (steps_since(repriced) + 1)
    strength, due = past.rhythm.strength, past.rhythm.ahead(past.costs, steps)
    own = [
        now,
        present[max(-2, -length)],
        decayed_mean(present, 0.5),
        settled,
        share,
        ~ever_flipped,
        ~ever_flipped / length,
        now * ever_flipped / run,
        ~now / run,
        ~now * np.log(run),
        (age < length) / age,
        (age < length) & (losses == 0),
        np.log1p(losses),
        losses / age,
        np.log(present.sum(axis=0) / length),
        cost == 0,
        np.log1p(cost / usual),
        ever_repriced,
        since_repriced,
        repriced.sum(axis=0) / age,
        (past.held == cost).mean(axis=0),
        ever_flipped * np.log(np.bincount(group)[group]),
        strength,
        *_of_reverse(past),
    ]
    of_ends = _of_ends(past, losses, age, settled, repriced.sum(axis=0))
    of_use = [uses > 0, np.log1p(uses), np.log1p(uses) * ~now]
    features = np.stack([*own, *of_ends, *of_use], dtype=np.float32).T
    # Before any training: a link and its cost are as they have lately been, or as their rhythm says.
    lives = present.sum(axis=0)
    lately = np.stack([(lives * decayed_mean(present, 0.5) + 0.2) / (lives + 0.4), since_repriced], axis=1)
    prior = np.repeat(np.clip(lately, 0.01, [0.98, 0.5]).astype(np.float32)[:, None], len(steps), axis=1)
    votes = np.stack([np.isfinite(due), np.isfinite(due) & (due != cost[:, None])], axis=2)
    pull = (0.97 * strength[:, None, None] * (votes - prior)).astype(np.float32)
    return Cases(features, step_curves(len(cost), steps, *(2 * pull.transpose(2, 0, 1))), logit(prior + pull))


def _of_ends(past: LinkPast, losses: Ints, age: Ints, settled: Floats, repricings: Ints) -> list[Floats]:
    """For each end of a link, the smaller first: its size, and how its other links have fared."""
    sources, targets = past.ends
    present, nodes = past.record, past.history.nodes
    now, before = present[-1], present[max(-2, -len(present))]

    def at_nodes(values: np.ndarray) -> Floats:
        return totals(sources, values, nodes) + totals(targets, values, nodes)

    degree = at_nodes(settled)
    swap = degree[sources] > degree[targets]
    ends = np.where(swap, targets, sources), np.where(swap, sources, targets)
    lives = present.sum(axis=0)
    ratios = [
        (losses, lives),
        (repricings, lives),
        (before & ~now, before),
        (now & ~before, now),
        (now & (age <= 3) & (age < len(present)), now),
        (now, np.ones(len(now))),
        (now & (past.held[-1] == 0), now),
    ]
    columns: list[np.ndarray] = [swap * float(past.history.snapshots.directed)]
    for end in ends:
        columns += [np.log(degree[end] + 0.5), at_nodes(now)[end] == 0]
    # A link is more surely gone if its smaller end has since found another, and at risk once a newer one appears.
    newest = np.full(nodes, len(present))
    for end in (sources, targets):
        np.minimum.at(newest, end[now], age[now])
    newest = newest[ends[0]]
    columns += [~now & (newest <= steps_since(present) + 1) & (newest < age), now * (newest < age) / newest]
    for part, whole in ratios:
        parts, wholes, overall = at_nodes(part), at_nodes(whole), part.sum() / max(whole.sum(), 1)
        columns += [np.sqrt((parts[end] - part + overall) / (wholes[end] - whole + 1)) for end in ends]
    return columns


def _of_reverse(past: LinkPast) -> list[np.ndarray]:
    """Whether the link the other way was ever seen, is there without this one, and has changed its cost."""
    sources, targets = past.ends
    column = past.history.find(targets, sources)
    place = np.minimum(np.searchsorted(past.links, column), len(past.links) - 1)
    seen = (past.links[place] == column) & past.history.snapshots.directed
    now = past.record[-1]
    return [
        seen,
        seen & now[place] & ~now,
        seen & ~now[place] & now,
        seen & (past.held != past.held[-1]).any(axis=0)[place],
    ]
