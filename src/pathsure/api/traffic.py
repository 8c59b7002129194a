"""Traffic matrices: `pathsure.traffic.estimate` and `pathsure.traffic.fill`."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pathsure.errors import InputError, UsageError, require_choice, require_confidence
from pathsure.readers.mesh.matrices import Numbers, load_numbers
from pathsure.subjects.traffic import estimate as estimation
from pathsure.subjects.traffic import gaps
from pathsure.subjects.traffic.estimate import METHODS, Flows, Method, flow_names
from pathsure.subjects.traffic.gaps import Filled

__all__ = ["estimate", "fill"]

# Sums that are split between threads round differently, and the output must not depend on the cores.
_one_blas_thread = threadpool_limits.wrap(1, "blas")


@_one_blas_thread
def estimate(
    routing: Any, loads: Any, *, history: Any = None, method: Method = "auto", confidence: float = 0.95, seed: int = 0
) -> Flows:
    """The flows between all pairs of nodes that give these link loads, with intervals.

    `routing` is links × flows, `loads` is times × links, and `history` is other times × flows. Each is a file, an
    array or a data frame, and NaN or an empty cell is missing. Flows run source by source.

    >>> result = estimate([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]], [[10, 30, 20]], method="gravity")
    >>> result.flows.round(3).tolist()
    [[5.0, 5.0, 15.0, 15.0]]
    """
    require_choice("method", method, METHODS)
    require_confidence(confidence)
    if history is not None and method != "auto":
        raise UsageError(f"--method {method} does not use --history")
    matrix, counters = load_numbers(routing, "the routing matrix"), load_numbers(loads, "the loads")
    matrix.refuse(~((matrix.values >= 0) & (matrix.values <= 1 + 1e-6)), "a routing matrix holds shares from 0 to 1")
    if counters.values.shape == (len(matrix.values), 1):
        counters = counters.transposed()
    notes = []
    if len(matrix.values) != counters.values.shape[1] == matrix.values.shape[1] < len(matrix.values):
        matrix = matrix.transposed()
        notes.append("The routing matrix has a row for each flow, and was turned round.")
    counters = _with_width(counters, len(matrix.values), "links (rows)").in_order_of(matrix.rows)
    past = None if history is None else _flows(history, "the history")
    if past is not None:
        past = _with_width(past, matrix.values.shape[1], "flows (columns)").in_order_of(matrix.columns)
        if not (past.values > 0).any():
            raise InputError(past.name, "holds no flow above zero")
    result = estimation.estimate(
        matrix.values,
        counters.values,
        None if past is None else past.values,
        method=method,
        confidence=confidence,
        rng=np.random.default_rng(seed),
        names=_distinct(matrix.columns or (past.columns if past else None)),
        link_names=matrix.rows or counters.columns,
        times=counters.rows,
    )
    return replace(result, notes=(*notes, *result.notes))


@_one_blas_thread
def fill(matrix: Any, *, seed: int = 0) -> Filled:
    """A series of traffic matrices, a row for each time, with its empty or NaN cells filled in.

    >>> fill([[1, 10], [float("nan"), 20], [3, 30]]).flows.tolist()
    [[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]]
    """
    numbers = _flows(matrix, "the matrix")
    names = _distinct(numbers.columns) or flow_names(numbers.values.shape[1])
    return gaps.fill(numbers.values, names, numbers.rows, np.random.default_rng(seed))


def _flows(given: Any, name: str) -> Numbers:
    numbers = load_numbers(given, name)
    numbers.refuse(numbers.values < 0, "a flow is never negative; leave the cell empty if it is unknown")
    return numbers


def _with_width(numbers: Numbers, width: int, what: str) -> Numbers:
    """One column too many is the time, if it rises."""
    found, first = numbers.values.shape[1], numbers.values[:, 0]
    if found == width + 1 and len(first) > 2 and (np.diff(first) > 0).all():
        return replace(
            numbers,
            values=numbers.values[:, 1:],
            columns=numbers.columns and numbers.columns[1:],
            rows=tuple(f"{time:.15g}" for time in first),
        )
    if found != width:
        raise InputError(numbers.name, f"has {found:,} columns, but the routing matrix has {width:,} {what}")
    return numbers


def _distinct(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return names if names and len({*names, "", "time"}) == len(names) + 2 else None
