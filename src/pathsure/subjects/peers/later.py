"""What neighbours are for: answering the queries that a node has not made yet."""

import numpy as np

from pathsure.subjects.peers.learn import Learner
from pathsure.subjects.peers.pool import Pool
from pathsure.subjects.peers.trials import Design

BASELINES = ("ask-everything", "largest-libraries", "random-neighbours", "oracle")
OUTCOMES = ("answered", "messages", "file_lists")


def strategies(design: Design) -> list[str]:
    return [method.name for method in design.methods] + list(BASELINES)


def answer_later(
    pool: Pool, answers: np.ndarray, sizes: np.ndarray, others: np.ndarray, design: Design, rng: np.random.Generator
) -> np.ndarray:
    """The outcomes of each strategy. `answers` is query by peer, for one node's distinct queries in order of time.

    The earlier half of the queries label the first of `others`. Neighbours are chosen among the rest, who stand in
    random order, so that ties fall at random.
    """
    if len(answers) < 2:
        return np.full((len(strategies(design)), len(OUTCOMES)), np.nan)
    earlier, later = np.array_split(answers, 2)
    rows, strangers = others[: design.labelled], others[design.labelled :]
    good, later = earlier.max(axis=0), later[:, strangers]

    def answered(merit: np.ndarray) -> float:
        return later[:, _first_best(merit, design.neighbours)].any(axis=1).mean()

    outcomes = []
    learner = Learner(pool, rows, good[rows], rng)
    for method in design.methods:
        (model,), _ = learner.models(method, [design.features], good if method.own_queries else None)
        scores = model.score_patterns(pool.patterns(model.questions)[strangers])
        messages = len(rows) * len(earlier) + len(strangers) * len(model.questions)
        outcomes.append((answered(scores), messages, len(others if method.selection == "auto" else rows)))
    outcomes.append((answered(earlier.sum(axis=0)[strangers]), len(strangers) * len(earlier), 0))
    outcomes.append((answered(sizes[strangers]), len(strangers), 0))
    outcomes.append((answered(np.zeros(len(strangers))), 0, 0))
    outcomes.append((_best_cover(later, design.neighbours), len(strangers) * len(later), 0))
    return np.array(outcomes)


def _first_best(merit: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest values; among equals, the earliest."""
    bar = np.sort(merit)[-min(count, len(merit))]
    return np.concatenate([np.flatnonzero(merit > bar), np.flatnonzero(merit == bar)[:count]])[:count]


def _best_cover(answers: np.ndarray, count: int) -> float:
    """The share of queries answered by peers picked greedily with those queries in hand."""
    left = answers
    for _ in range(count):
        if not left.any():
            break
        left = left[~left[:, left.sum(axis=0).argmax()]]
    return 1 - len(left) / len(answers)
