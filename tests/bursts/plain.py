"""Kleinberg's automaton as his paper states it."""

import itertools
import math

import numpy as np


def gap_costs(times, scale, states=None):
    """The cost of each gap (rows) in each state (columns)."""
    gaps = np.diff(times)
    states = states or math.ceil(1 + math.log(gaps.sum(), scale) + math.log(1 / gaps.min(), scale))
    rates = scale ** np.arange(states) / gaps.mean()
    return gaps[:, None] * rates - np.log(rates)


def batch_costs(hits, totals, scale, states=2):
    shares = hits.sum() / totals.sum() * scale ** np.arange(states)
    shares = shares[shares < 1]
    return -(hits[:, None] * np.log(shares) + (totals - hits)[:, None] * np.log1p(-shares))


def brute_force(costs, gamma):
    """Try every sequence of states."""
    length, states = costs.shape
    paths = np.array(list(itertools.product(range(states), repeat=length)))
    climbs = np.diff(paths, prepend=0).clip(min=0).sum(axis=1)
    return paths[np.argmin(costs[np.arange(length), paths].sum(axis=1) + gamma * math.log(length) * climbs)]


def viterbi(costs, gamma):
    """A loop over the events, with NumPy across the states."""
    length, states = costs.shape
    moves = gamma * math.log(length) * (np.arange(states) - np.arange(states)[:, None]).clip(min=0)
    best, came_from = np.where(np.arange(states) == 0, 0, np.inf), np.empty((length, states), np.int8)
    for step in range(length):
        options = best[:, None] + moves
        came_from[step] = options.argmin(axis=0)
        best = options.min(axis=0) + costs[step]
    path = np.empty(length, np.int64)
    state = best.argmin()
    for step in reversed(range(length)):
        path[step], state = state, came_from[step, state]
    return path
