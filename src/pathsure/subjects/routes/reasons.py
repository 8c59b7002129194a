"""Why a path may stop being optimal: its weakest link, and its likeliest rival."""

from dataclasses import dataclass

import numpy as np

from pathsure.data.snapshots import Paths
from pathsure.subjects.routes.arrays import Floats, Ints, best_in_group
from pathsure.subjects.routes.futures import Outlook
from pathsure.subjects.routes.history import TIE, Routes
from pathsure.subjects.routes.in_use import recent_use
from pathsure.subjects.routes.practice import nudge

FUTURES = 60
CANDIDATES = 3  # rivals that are traced for each path, and then tried in every future


@dataclass(frozen=True)
class Reasons:
    """`hop_chances` has an entry for each hop of the routes. Path `rivalled[i]` has `rivals[i]` as its rival."""

    hop_chances: Floats
    rivalled: Ints
    rivals: Paths
    rival_chances: Floats


def reasons(routes: Routes, outlook: Outlook | None) -> Reasons:
    """Chances are means over the steps. For traces there is no outlook, and they are shares of recent traces."""
    if outlook is None:
        return Reasons(*recent_use(routes))
    return Reasons(outlook.exists.mean(axis=0)[routes.links], *_rivals(routes, outlook))


def _rivals(routes: Routes, outlook: Outlook) -> tuple[Ints, Paths, Floats]:
    """Among the routes that beat a path in some future, the one that does so in most."""
    steps = len(outlook.exists)
    # Of equally cheap routes, the one whose links are surest to stay as they are.
    doubt = 0.1 - np.log((outlook.exists * (1 - outlook.changes)).mean(axis=0) + 1e-6)
    tie_break = nudge(outlook.last) * doubt
    wanted = np.full(len(routes), CANDIDATES)
    owners, found = [], []
    for future in range(FUTURES):
        prices, costs = outlook.draw(future % steps, future)
        paths = np.flatnonzero(routes.beaten(costs, routes.cost(prices)) & (wanted > 0))
        limits = np.full(len(paths), np.inf)
        rows, rivals = routes.history.network.cheapest_routes(
            costs + tie_break, routes.starts[paths], routes.ends[paths], limits
        )
        wanted[paths] -= 1
        owners.append(paths[rows])
        found.append(rivals)
    owner, candidates = np.concatenate(owners), Routes(routes.history, Paths.joined(found))
    wins = np.zeros(len(owner))
    for future in range(FUTURES):
        prices, costs = outlook.draw(future % steps, future)
        wins += candidates.cost(costs) < routes.cost(prices)[owner] * (1 - TIE)
    best = best_in_group(owner, wins)
    return owner[best], candidates.paths.take(best), wins[best] / FUTURES
