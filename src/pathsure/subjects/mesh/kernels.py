"""Loops over shortest-path trees and sparse rows.

A step says that `share` of the packets at node `child` came from `parent` over `link`. Steps are sorted so that
those of a node stand together, and after those of all its parents.
"""

import numpy as np

from pathsure.compiled import kernel


@kernel
def path_shares(children: np.ndarray, parents: np.ndarray, root: int, nodes: int) -> np.ndarray:
    """The shares that give every shortest path from the root the same weight."""
    counts = np.zeros(nodes)
    counts[root] = 1.0
    for step in range(len(children)):
        counts[children[step]] += counts[parents[step]]
    shares = np.empty(len(children))
    for step in range(len(children)):
        shares[step] = counts[parents[step]] / counts[children[step]]
    return shares


@kernel
def tree_totals(
    children: np.ndarray,
    parents: np.ndarray,
    links: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    nodes: int,
) -> np.ndarray:
    """The sum of link values from the root to each of `ends`: one addition a node, however long the paths."""
    totals = np.zeros(nodes)
    for step in range(len(children)):
        totals[children[step]] += shares[step] * (totals[parents[step]] + values[links[step]])
    wanted = np.empty(len(ends))
    for at in range(len(ends)):
        wanted[at] = totals[ends[at]]
    return wanted


@kernel
def tree_rows(
    children: np.ndarray,
    parents: np.ndarray,
    links: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    dense: np.ndarray,
) -> bool:
    """Write each node's row of the routing matrix at `starts[node]:stops[node]`. False if it does not fit."""
    used = 0
    for step in range(len(children)):
        child, parent = children[step], parents[step]
        if used + stops[parent] - starts[parent] + 1 > len(columns):
            return False
        if step == 0 or children[step - 1] != child:
            starts[child] = used
        for at in range(starts[parent], stops[parent]):
            if dense[columns[at]] == 0.0:
                columns[used] = columns[at]
                used += 1
            dense[columns[at]] += shares[step] * entries[at]
        columns[used] = links[step]
        dense[links[step]] = shares[step]
        used += 1
        if step + 1 == len(children) or children[step + 1] != child:
            stops[child] = used
            for at in range(starts[child], used):
                entries[at] = dense[columns[at]]
                dense[columns[at]] = 0.0
    return True


@kernel
def add_outer_products(offsets: np.ndarray, columns: np.ndarray, entries: np.ndarray, half: np.ndarray) -> None:
    """Add to `half` so that `half + half.T` gains the outer product of every sparse row with itself."""
    for row in range(len(offsets) - 1):
        for first in range(offsets[row], offsets[row + 1]):
            line, entry = half[columns[first]], entries[first]
            line[columns[first]] += 0.5 * entry * entry
            for second in range(first + 1, offsets[row + 1]):
                line[columns[second]] += entry * entries[second]


@kernel
def quadratic_forms(offsets: np.ndarray, columns: np.ndarray, entries: np.ndarray, square: np.ndarray) -> np.ndarray:
    """row · square · row for every sparse row; `square` is symmetric."""
    forms = np.zeros(len(offsets) - 1)
    for row in range(len(offsets) - 1):
        for first in range(offsets[row], offsets[row + 1]):
            line = square[columns[first]]
            total = 0.5 * entries[first] * line[columns[first]]
            for second in range(first + 1, offsets[row + 1]):
                total += entries[second] * line[columns[second]]
            forms[row] += 2.0 * entries[first] * total
    return forms
