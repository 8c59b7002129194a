"""Neighbour selection beside the same jobs in scikit-learn."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

import pathsure
from benchmarks import harness
from benchmarks.harness import Row, in_process
from calibration.peers import LASTFM, label_sets, lastfm
from tests.peers import plain

TITLE = "Neighbour selection"
METHOD = """Forward fitting chooses 5 of the tokens that 100 labelled Last.fm users hold (simulated peers, where the
data are absent). The search with `SVC` is timed on a tenth of the tokens and scaled; its training error is that of the
whole search. The peer of `choose` is `CountVectorizer`, `mutual_info_classif` and `SVC`. Other inputs come from
`simulate peers` with its defaults. The evaluation is timed on a fifth of the nodes of the whole network and scaled; it
keeps only running sums, so its memory is that of the whole run."""

PIPELINE = """
import sys
import numpy as np, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import mutual_info_classif
from sklearn.svm import SVC

def choose(files, labels):
    libraries = pd.read_csv(files, sep="\\t").groupby("peer")["file"].agg(" ".join)
    labels = pd.read_csv(labels, sep="\\t")
    matrix = CountVectorizer(binary=True).fit_transform(libraries)
    known = matrix[libraries.index.get_indexer(labels["peer"])]
    held = np.unique(known.indices)
    best = held[np.argsort(-mutual_info_classif(known[:, held], labels["label"], discrete_features=True))[:5]]
    svc = SVC(kernel="linear").fit(known[:, best].toarray(), labels["label"])
    scores = svc.decision_function(matrix[:, best].toarray())
    return pd.Series(scores, libraries.index).sort_values(ascending=False).to_json()

if __name__ == "__main__":
    print(choose(*sys.argv[1:]))
"""


def _forward_fitting() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    simulated = pathsure.simulate.peers().data
    files, queries = lastfm(rng) if LASTFM.is_dir() else (simulated.files, simulated.queries)
    matrix, peers, _ = pathsure.peers.token_matrix(files)
    ours = theirs = 0
    for _, labels, _ in label_sets(files, queries, 8, rng):
        known = matrix[[peers.index(peer) for peer in labels.peers]]
        dense, good = known[:, np.unique(known.indices)].toarray().astype(int), labels.good
        model = pathsure.peers.fit(known, good, selection="forward")
        ours += np.sum((model.score_matrix(known) > model.threshold) != good)
        theirs += plain.forward(dense, good, 5, remember=True)[1]
    cost = in_process(lambda: pathsure.peers.fit(dense, good, selection="forward"))
    slow = in_process(lambda: plain.forward(dense[:, ::10], good, 5), repeats=1).scaled(10)
    job = f"forward fitting and calibration, {dense.shape[1]:,} tokens (errors on 8 nodes: {ours}; SVC {theirs})"
    yield Row(
        job,
        cost,
        "scikit-learn SVC",
        slow,
        "200×, no more errors",
        slow.seconds >= 200 * cost.seconds and ours <= theirs,
    )


def _choosing(scratch: Path, peers: int) -> Iterator[Row]:
    files = scratch / f"net{peers}.tsv"
    labels = pathsure.simulate.peers(peers=peers, out=files).truth["labels_out"]
    pipeline: dict = {"__name__": "pipeline"}
    exec(PIPELINE, pipeline)
    ours = in_process(lambda: pathsure.peers.choose(files, labels).render("json"), repeats=2)
    theirs = in_process(lambda: pipeline["choose"](files, labels), repeats=1)
    yield Row(f"choose, library, {peers:,} peers", ours, "scikit-learn", theirs)
    ours = harness.pathsure("peers", "choose", "--files", files, "--labels", labels, "--format", "json", repeats=1)
    yield Row(f"choose, command, {peers:,} peers", ours, "scikit-learn", harness.python(PIPELINE, files, labels))


def _scoring() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    columns = (rng.zipf(1.3, 20_000_000) % 20_000).astype(np.int32)
    matrix = sparse.csr_array(
        (np.ones(len(columns), bool), columns, np.arange(0, len(columns) + 1, 20, dtype=np.int32))
    )
    matrix.sum_duplicates()
    good = matrix[:100, [30, 40, 50]].sum(axis=1) > 0
    model = pathsure.peers.fit(matrix[:100], good)
    chosen = list(model.questions)
    svc = SVC(kernel="linear").fit(matrix[:100, chosen].toarray(), good)
    theirs = in_process(lambda: svc.decision_function(matrix[:, chosen].toarray()), repeats=2)
    yield Row(
        "score 1,000,000 peers of 20,000 tokens",
        in_process(lambda: model.score_matrix(matrix)),
        "scikit-learn SVC",
        theirs,
    )


def _evaluating(scratch: Path) -> Iterator[Row]:
    queries = pathsure.simulate.peers(peers=4500, out=scratch / "whole.tsv").truth["queries_out"]
    tables = ("--files", scratch / "whole.tsv", "--queries", queries)
    cost = harness.pathsure("peers", "evaluate", *tables, "--nodes", 900, "--trials", 1, repeats=1).scaled(5)
    job = "evaluate, command, all 4,500 nodes (timed on 900), 10 methods at 11 settings"
    yield Row(job, cost, target="under 2 GiB", met=cost.mebibytes < 2048)


def rows(scratch: Path) -> Iterator[Row]:
    yield from _forward_fitting()
    for peers in (1000, 45_000):
        yield from _choosing(scratch, peers)
    yield from _scoring()
    yield from _evaluating(scratch)
