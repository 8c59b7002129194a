"""Estimating and filling traffic matrices."""

from functools import partial

import numpy as np

from benchmarks.harness import Peer, both_ways
from calibration.traffic import simulated
from pathsure import traffic

TITLE = "Traffic matrices"
METHOD = """
Simulated backbones, a row every five minutes. The peer for `estimate`, by either method, is tomogravity as it is
usually written in SciPy: a non-negative least-squares solve for each row, timed on some of the rows and scaled. It
gives no intervals and checks no counters, and its errors are larger than the default method's. For `fill` the peer is
scikit-learn's IterativeImputer, timed on one of its ten rounds and scaled.
"""
TOMOGRAVITY = """
import sys
import numpy as np
from scipy.optimize import nnls

routing, loads = np.loadtxt(sys.argv[1]), np.loadtxt(sys.argv[2])
nodes = round(routing.shape[1] ** 0.5)
for row in loads:
    prior = np.outer(row[-2 * nodes : -nodes], row[-nodes:]).ravel() / row[-nodes:].sum()
    print(nnls(np.vstack([100 * routing, np.diag(prior**-0.5)]), np.concatenate([100 * row, prior**0.5]))[0].max())
"""
IMPUTER = """
import sys
import numpy as np
from sklearn.experimental import enable_iterative_imputer
from sklearn.impute import IterativeImputer

print(IterativeImputer(max_iter=1, tol=1e9).fit_transform(np.loadtxt(sys.argv[1])).max())
"""


def rows(scratch):
    for nodes, times, stride in ((12, 288, 1), (12, 2880, 10), (30, 288, 96)):
        yield from estimate_rows(scratch, nodes, times, stride)
    for times in (288, 2880):
        flows, file = simulated(12, times, 0)[1], scratch / "flows.txt"
        flows[np.random.default_rng(0).random(flows.shape) < 0.1] = np.nan
        np.savetxt(file, flows, "%.6g")
        job, peer = (
            f"`traffic fill`, a tenth of {times:,} rows of 144 flows",
            Peer("IterativeImputer", IMPUTER, [file], 10),
        )
        yield from both_ways(job, partial(traffic.fill, file), ["traffic", "fill", file], peer)


def estimate_rows(scratch, nodes, times, stride):
    matrix, flows = simulated(nodes, times, 0)
    routing, loads, some = (scratch / f"{name}.txt" for name in ("routing", "loads", "some"))
    for file, values in ((routing, matrix), (loads, flows @ matrix.T), (some, flows[::stride] @ matrix.T)):
        np.savetxt(file, values, "%.8g")
    for method in ("auto", "tomogravity"):
        yield from both_ways(
            f"`traffic estimate --method {method}`, {times:,} rows of {nodes**2} flows",
            partial(traffic.estimate, routing, loads, method=method),
            ["traffic", "estimate", "--routing", routing, "--loads", loads, "--method", method],
            Peer("SciPy", TOMOGRAVITY, [routing, some], stride),
        )
