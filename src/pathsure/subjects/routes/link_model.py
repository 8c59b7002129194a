"""The default forecast for graphs: a model of each link, simulated futures, and a last calibration."""

import numpy as np

from pathsure.progress import track
from pathsure.subjects.routes.arrays import Floats, Ints
from pathsure.subjects.routes.calibrate import calibrated, terms
from pathsure.subjects.routes.futures import Outlook, unbeaten_chances, whole_chances
from pathsure.subjects.routes.history import History, Routes
from pathsure.subjects.routes.link_features import LinkPast, companions, decayed_mean, link_cases
from pathsure.subjects.routes.net import Cases, Committee
from pathsure.subjects.routes.practice import Practice

TRAINING_ROWS = 160_000
FUTURES, PRACTICE_FUTURES = 48, 8


class LinkModel:
    """Learns, from every past origin, how links like each one went on."""

    def __init__(self, history: History, origins: list[int], steps: Ints, rng: np.random.Generator) -> None:
        self.history, self.steps, self.rng = history, steps, rng
        cases, outcomes, known = [], [], []
        for origin in origins:
            past = LinkPast.before(history, origin)
            if not len(past.links):
                continue
            rows = self._training_links(past, TRAINING_ROWS // len(origins))
            later = origin - 1 + steps
            costs = history.costs[np.minimum(later, len(history) - 1)][:, past.links[rows]].T
            there, seen = np.isfinite(costs), np.broadcast_to(later < len(history), costs.shape)
            cases.append(link_cases(past, companions(past), steps).take(rows))
            outcomes.append(np.stack([there, costs != past.held[-1, rows, None]], axis=2))
            known.append(np.stack([seen, seen & there], axis=2))
        distinct = len(history.keys) * len(origins)
        self.nets = Committee(Cases.joined(cases), np.concatenate(outcomes), np.concatenate(known), distinct, rng)

    def _training_links(self, past: LinkPast, count: int) -> Ints:
        """A hub's links rise and fall together, so each is worth less as evidence than a link elsewhere."""
        sources, targets = past.ends
        degrees = np.bincount(np.append(sources, targets))
        weights = (1 + np.maximum(degrees[sources], degrees[targets]) / 20) ** -0.7
        weights *= np.where(past.outages.excused[-1], 1e-6, 1.0)
        return self.rng.choice(len(weights), min(count, 8 * len(weights)), p=weights / weights.sum())

    def outlook(self, origin: int) -> Outlook:
        past = LinkPast.before(self.history, origin)
        groups = companions(past)
        chances = self.nets.chances(link_cases(past, groups, self.steps))
        chances[:, :, 0] *= past.outages.spared()[:, None]
        return Outlook.of(past, groups, chances, self.rng)


def raw_chances(routes: Routes, origin: int, outlook: Outlook, futures: int) -> Floats:
    """By path and step: the chance of being whole, times that of being unbeaten.

    The simulation knows only links seen so far. A path's own record also reflects new links and
    changes that come together, so the two share the second factor, unless rivals keep a timetable.
    """
    simulated = unbeaten_chances(routes, outlook, futures)
    whole = decayed_mean(np.isfinite(routes.past_costs[:origin]), 0.5)
    recorded = (decayed_mean(routes.past_optimal[:origin], 0.5) + 0.01 * simulated) / (whole + 0.01)
    turns = np.abs(np.diff(simulated, axis=0)).sum(axis=0) - np.abs(simulated[-1] - simulated[0])
    trust = np.clip(0.5 * (1 - turns * np.sqrt(futures / FUTURES)), 0, 0.5)
    return np.asarray(whole_chances(routes, outlook) * (trust * recorded + (1 - trust) * simulated)).T


def link_chances(routes: Routes, practice: Practice, model: LinkModel, outlook: Outlook) -> Floats:
    """By path and step, the chance of being optimal after the last snapshot."""
    past = []
    for origin in track(practice.origins, "Calibrating"):
        later, counted = practice.outcomes(origin, len(model.steps))
        if counted.any():
            chances = raw_chances(practice.routes, origin, model.outlook(origin), PRACTICE_FUTURES)
            past.append((terms(chances)[counted], later[counted]))
    raw = raw_chances(routes, len(routes.history), outlook, FUTURES)
    # The calibration has seen only paths that were optimal at some time.
    return np.where(routes.ever_optimal[:, None], calibrated(terms(raw), past), raw)
