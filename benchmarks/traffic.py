"""Estimating and filling traffic matrices."""

import numpy as np
from scipy.optimize import nnls

from benchmarks.harness import Row, in_process, pathsure
from calibration.traffic import simulated
from pathsure import traffic

TITLE = "Traffic matrices"
METHOD = """
Simulated backbones, a row every five minutes. The peer for `estimate` is
tomogravity as it is usually written in SciPy, a non-negative least-squares solve for each row, timed on a tenth of the
rows or fewer; it gives no intervals and checks no counters. For `fill` the peer is scikit-learn's IterativeImputer.
"""


def scipy_tomogravity(routing, loads, nodes):
    for row in loads:
        prior = np.outer(row[-2 * nodes : -nodes], row[-nodes:]).ravel() / row[-nodes:].sum()
        nnls(np.vstack([100 * routing, np.diag(prior**-0.5)]), np.concatenate([100 * row, prior**0.5]))


def rows(scratch):
    yield from estimate_rows(scratch, 12, 2016, 10)
    yield from estimate_rows(scratch, 30, 288, 96)
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    flows = simulated(12, 2016, 0)[1]
    flows[np.random.default_rng(0).random(flows.shape) < 0.1] = np.nan
    np.savetxt(scratch / "flows.txt", flows, "%.6g")
    peer = in_process(lambda: IterativeImputer(max_iter=1, tol=1e9).fit_transform(flows), 1).scaled(10)
    yield Row(
        "library, fill a tenth of 2,016 × 144",
        in_process(lambda: traffic.fill(flows), 2),
        "IterativeImputer, one of its 10 rounds scaled",
        peer,
    )
    yield Row("`traffic fill`, the same", pathsure("traffic", "fill", scratch / "flows.txt", repeats=1))


def estimate_rows(scratch, nodes, times, stride):
    routing, flows = simulated(nodes, times, 0)
    loads, job = flows @ routing.T, f"{times:,} rows of {nodes**2} flows"
    peer = in_process(lambda: scipy_tomogravity(routing, loads[::stride], nodes), 1).scaled(
        times / len(loads[::stride])
    )
    yield Row(
        f"library, tomogravity, {job}",
        in_process(lambda: traffic.estimate(routing, loads, method="tomogravity"), 2),
        "SciPy",
        peer,
    )
    yield Row(f"library, the default method, {job}", in_process(lambda: traffic.estimate(routing, loads), 1))
    np.savetxt(scratch / "routing.txt", routing, "%g")
    np.savetxt(scratch / "loads.txt", loads, "%.8g")
    files = "--routing", scratch / "routing.txt", "--loads", scratch / "loads.txt"
    yield Row(f"`traffic estimate`, {job}", pathsure("traffic", "estimate", *files, repeats=1))
