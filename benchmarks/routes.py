"""Labelling paths, and whole route forecasts, beside SciPy's Dijkstra from each source."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import pathsure
from benchmarks import harness
from benchmarks.harness import SHARED, Cost, Row, in_process
from pathsure.api.campaigns import load_traces
from pathsure.data.snapshots import Paths, Snapshots, with_paths
from pathsure.processes.snapshots import true_labels
from pathsure.readers.snapshots import load_snapshots
from pathsure.subjects.routes.history import History, Routes
from pathsure.subjects.routes.names.resolve import resolve
from pathsure.subjects.routes.practice import best_paths

TITLE = "Routes"
METHOD = """The contest data are the ten snapshots and 10,000 paths of Kaggle's "Facebook II". SciPy is timed on the
paths from a fifth of the sources, where its labels must equal ours, and scaled. The whole job reads the raw files,
cleans the names, trains, and writes five steps of probabilities with weakest links and rivals."""

CONTEST = SHARED / "routes" / "facebook-2"
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "routes" / "snapshots"
PEER = "SciPy Dijkstra from each source"
FRACTION = 5


def labelling(case: str, snapshot: Snapshots, paths: Paths) -> Row:
    history = History.of(snapshot)
    links = len(history.keys)
    distinct = replace(
        snapshot,
        offsets=np.array([0, links]),
        sources=history.sources,
        targets=history.targets,
        costs=history.costs[0, :-1],
    )
    part = np.flatnonzero(np.isin(paths.starts, np.unique(paths.starts)[::FRACTION]))
    answers = {}
    ours = in_process(lambda: answers.update(ours=Routes(History.of(snapshot), paths).optimal(history.costs[0])))
    theirs = in_process(lambda: answers.update(theirs=true_labels(distinct, paths.take(part), 0)), 1).scaled(FRACTION)
    assert (answers["ours"][part] == answers["theirs"]).all()
    met = theirs.seconds >= 100 * ours.seconds
    return Row(
        f"label {len(paths):,} paths, indexing included: {case}", ours, f"{PEER} (a fifth, scaled)", theirs, "100×", met
    )


def tenfold(series: Snapshots, paths: Paths) -> tuple[Snapshots, Paths]:
    """Ten copies of a network and its paths, side by side."""
    size = len(series.names)
    shifts = size * np.arange(10)
    copies = replace(
        series,
        names=[f"{name} {copy}" for copy in "ABCDEFGHIJ" for name in series.names],
        offsets=10 * series.offsets,
        sources=(series.sources[:, None] + shifts).ravel(),
        targets=(series.targets[:, None] + shifts).ravel(),
        costs=np.repeat(series.costs, 10),
    )
    return copies, Paths.joined([replace(paths, nodes=paths.nodes + shift) for shift in shifts])


def rows(scratch: Path) -> Iterator[Row]:
    small = ("routes", "forecast", EXAMPLE, "--paths", EXAMPLE / "paths.txt", "--clean-names")
    yield Row("routes forecast, the example (command line)", harness.pathsure(*small))
    if not SHARED.is_dir():
        return
    paths = CONTEST / "paths.txt.gz"
    raw, numbered = with_paths(load_snapshots(CONTEST), load_traces(paths, "paths").paths())
    cleaned = resolve(raw, numbered)
    contest = labelling("contest snapshot, costs 0 and 1", cleaned.snapshots.part(9, 10), cleaned.paths)
    yield contest
    large, many = tenfold(cleaned.snapshots.part(9, 10), cleaned.paths)
    cost = in_process(lambda: Routes(History.of(large), many).past_optimal)
    yield Row(f"label {len(many):,} paths, indexing included: ten copies of that snapshot", cost)

    rng = np.random.default_rng(0)
    caida = load_snapshots([SHARED / "as-graphs" / "caida" / "as-caida20040105.txt.gz"])
    weighted = replace(caida, costs=rng.uniform(1, 10, len(caida.costs)))
    for case, snapshot in (("CAIDA 2004, hops", caida), ("CAIDA 2004, random costs", weighted)):
        yield labelling(case, snapshot, best_paths(History.of(snapshot), 0, 10_000, rng))

    assert contest.theirs is not None
    ten: Cost = contest.theirs.scaled(10)
    job = harness.pathsure(
        "routes", "forecast", CONTEST, "--paths", paths, "--clean-names", "--format", "json", repeats=1
    )
    met = job.seconds <= ten.seconds and (job.mebibytes or 0) < 2048
    peer = f"{PEER}, labelling alone (scaled)"
    yield Row("routes forecast, the whole contest job (command line)", job, peer, ten, "1×, under 2 GiB", met)
    yield Row("routes clean, 250,000 spellings (library)", in_process(lambda: pathsure.routes.clean(CONTEST), 1))
    days = sorted((SHARED / "as-graphs" / "as-733").iterdir())[:30]
    yield Row(
        "routes backtest, 30 days of as-733, one origin (command line)",
        harness.pathsure("routes", "backtest", *days, "--origins", 1, repeats=1),
    )
