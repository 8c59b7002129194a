"""Selecting and predicting, beside dense linear algebra."""

import numpy as np
import scipy.linalg
from scipy.sparse import save_npz

from benchmarks.harness import SHARED, Row, in_process, pathsure, python
from pathsure import mesh, simulate

TITLE = "Network kriging"
METHOD = """
No other package does this, so the peer is the plain method in SciPy: a dense SVD of the routing matrix and pivoted QR,
and for prediction a dense Kalman filter on the links that is given the true covariance. The peer is handed the
routing matrix, while pathsure's time includes reading the topology and routing.
"""
DENSE = """
import sys, scipy.linalg, scipy.sparse
matrix = scipy.sparse.load_npz(sys.argv[1]).toarray()
left = scipy.linalg.svd(matrix, full_matrices=False)[0]
print(scipy.linalg.qr(left[:, : int(sys.argv[2])].T, mode="r", pivoting=True)[1][: int(sys.argv[2])])
"""


def rows(scratch):
    yield from prediction_rows(scratch)
    if not SHARED.is_dir():
        return
    small, sprint = SHARED / "topologies/zoo/Geant2012.gml", SHARED / "topologies/rocketfuel/1239"
    save_npz(scratch / "small.npz", mesh.routing(topology=small).matrix)
    for method in ("greedy", "qr"):
        ours = pathsure("mesh", "select", "--topology", small, "--paths", 30, "--method", method)
        yield Row(
            f"`mesh select --method {method}`, 30 of GÉANT's 1,560 paths",
            ours,
            "SciPy",
            python(DENSE, scratch / "small.npz", 30),
        )
    save_npz(scratch / "sprint.npz", mesh.routing(topology=sprint).matrix)
    dense = python(DENSE, scratch / "sprint.npz", 200)  # needs 5 GiB
    ours = in_process(lambda: mesh.select(topology=sprint, paths=200))
    yield Row("library, 200 of Sprint's 98,910 paths", ours, "SciPy", dense, "20×", 20 * ours.seconds <= dense.seconds)
    ours = pathsure("mesh", "select", "--topology", sprint, "--paths", 200)
    met = 20 * ours.seconds <= dense.seconds and 10 * ours.mebibytes <= dense.mebibytes
    yield Row("`mesh select`, the same", ours, "SciPy", dense, "20×, a tenth of the memory", met)
    ours = pathsure("mesh", "select", "--topology", SHARED / "topologies/zoo/Kdl.gml", "--paths", 200, repeats=1)
    yield Row("`mesh select`, 200 of Kdl's 567,762 paths", ours, target="2 GiB", met=ours.mebibytes <= 2048)


def dense_filter(rows, values, summary):
    state, covariance, averages = np.zeros(rows.shape[1]), np.eye(rows.shape[1]), []
    for seen in values - values.mean(axis=0):
        state, covariance = 0.8 * state, 0.64 * covariance + 0.36 * np.eye(len(state))
        shared = rows @ covariance
        gain = scipy.linalg.solve(shared @ rows.T + 1e-9 * np.eye(len(rows)), shared, assume_a="pos").T
        state, covariance = state + gain @ (seen - rows @ state), covariance - gain @ shared
        covariance = (covariance + covariance.T) / 2
        averages.append((summary @ state, summary @ covariance @ summary))
    return averages


def prediction_rows(scratch):
    network, measured = scratch / "backbone.gml", scratch / "measured.csv"
    for nodes, paths in ((12, 9), (90, 80)):
        data = simulate.mesh(nodes=nodes, paths=paths, times=2016, topology_out=network, out=measured).data
        routing, values = data["routing"], data["measured"]
        rows = routing.matrix[routing.paths.find(values.paths)].toarray()
        job = f"a week from {paths} of {len(routing.paths):,} paths"
        ours = in_process(lambda values=values, routing=routing: mesh.predict(values, topology=routing))
        peer = in_process(lambda r=rows, v=values.values, g=routing.matrix: dense_filter(r, v, g.mean(axis=0)), 1)
        yield Row(f"library, {job}", ours, "dense Kalman filter", peer)
        yield Row(f"`mesh predict`, {job}", pathsure("mesh", "predict", "--topology", network, "--measured", measured))
    simulate.mesh(nodes=12, times=2016, topology_out=network, out=measured)
    yield Row(
        "`mesh backtest`, a week of 132 paths",
        pathsure("mesh", "backtest", "--topology", network, "--measured", measured),
    )
