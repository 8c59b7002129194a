"""Neighbour selection beside the same jobs in scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

import pathsure
from benchmarks import harness
from benchmarks.harness import Peer, Row, both_ways, in_process
from calibration.peers import LASTFM, label_sets, lastfm
from tests.peers import plain

TITLE = "Neighbour selection"
METHOD = """Forward fitting chooses 5 of the tokens that 100 labelled Last.fm users hold (simulated peers, where the
data are absent). The search with `SVC` is timed on a tenth of the tokens and scaled; its training error is that of the
whole search. The peer of `choose` is `CountVectorizer`, `mutual_info_classif` and `SVC`, and that of `score` is
`CountVectorizer` and a product. That of `evaluate` repeats the first for one method at one setting, which ours is then
held to; it is timed on two nodes and scaled. No other tool simulates such an overlay. Other inputs come from `simulate
peers` with its defaults. The full evaluation is timed on a sample of the nodes and scaled; it keeps only running sums,
so its memory is that of the whole run."""

READING = """
import json, sys
import numpy as np, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
files = pd.read_csv(sys.argv[1], sep="\\t")
libraries = files.groupby("peer")["file"].agg(" ".join)
"""
LEARNING = """
from sklearn.feature_selection import mutual_info_classif
from sklearn.svm import SVC
words = CountVectorizer(binary=True)
matrix = words.fit_transform(libraries)

def margins(rows, labels):
    known = matrix[rows]
    held = np.unique(known.indices)
    best = held[np.argsort(-mutual_info_classif(known[:, held], labels, discrete_features=True))[:5]]
    return SVC(kernel="linear").fit(known[:, best].toarray(), labels).decision_function(matrix[:, best].toarray())
"""
CHOOSE = f"""{READING}{LEARNING}
labels = pd.read_csv(sys.argv[2], sep="\\t")
scores = margins(libraries.index.get_indexer(labels["peer"]), labels["label"])
print(pd.Series(scores, libraries.index).sort_values(ascending=False).to_json())
"""
SCORE = f"""{READING}
model = json.load(open(sys.argv[2]))
scores = CountVectorizer(binary=True, vocabulary=model["questions"]).transform(libraries) @ model["weights"]
print(pd.Series(scores, libraries.index).sort_values(ascending=False).to_json())
"""
EVALUATE = f"""{READING}{LEARNING}
names, owners = words.transform(files["file"]), libraries.index.get_indexer(files["peer"])
for _, own in list(pd.read_csv(sys.argv[2], sep="\\t").groupby("peer"))[:2]:
    asked = words.transform(own["query"])
    answering = ((names @ asked.T).toarray() == asked.getnnz(axis=1)).any(axis=1)
    good = np.bincount(owners[answering], minlength=len(libraries)) > 0
    rows = np.random.default_rng(0).permutation(len(good))[:100]
    print(np.mean((margins(rows, good[rows]) > 0) == good))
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


def _commands(scratch: Path, peers: int) -> Iterator[Row]:
    files, labels, model = scratch / "net.tsv", scratch / "net-labels.tsv", scratch / "model.json"
    simulate, size = partial(pathsure.simulate.peers, peers=peers, out=files), f"{peers:,} peers"
    yield from both_ways(f"`simulate peers`, {size}", simulate, ["simulate", "peers", "--peers", peers, "--out", files])
    pathsure.peers.choose(files, labels, save_model=model)
    for name, option, other, code in (("choose", "--labels", labels, CHOOSE), ("score", "--model", model, SCORE)):
        call = partial(getattr(pathsure.peers, name), files, other)
        yield from both_ways(
            f"`peers {name}`, {size}",
            lambda call=call: call().render("json"),
            ["peers", name, "--files", files, option, other, "--format", "json"],
            Peer("scikit-learn", code, [files, other]),
        )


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
    files, queries = scratch / "whole.tsv", scratch / "whole-queries.tsv"
    command = ["peers", "evaluate", "--files", files, "--queries", queries, "--trials", 1]
    pathsure.simulate.peers(peers=450, out=files)
    one = {"selection": "mi", "classifier": "svm", "training_sizes": 100, "feature_counts": 5}
    yield from both_ways(
        "`peers evaluate`, 450 nodes, one method at one setting",
        partial(pathsure.peers.evaluate, files, queries, trials=1, **one),
        [*command, *(f"--{name.replace('_', '-')}={value}" for name, value in one.items())],
        Peer("scikit-learn", EVALUATE, [files, queries], 225),
    )
    pathsure.simulate.peers(peers=4500, out=files)
    job = "`peers evaluate`, 4,500 nodes, 10 methods at 11 settings"
    yield Row(
        f"{job}, library",
        in_process(partial(pathsure.peers.evaluate, files, queries, nodes=225, trials=1), 1).scaled(20),
    )
    cost = harness.pathsure(*command, "--nodes", 450, repeats=1).scaled(10)
    yield Row(f"{job}, command", cost, target="under 2 GiB", met=cost.mebibytes < 2048)


def rows(scratch: Path) -> Iterator[Row]:
    yield from _forward_fitting()
    for peers in (1000, 45_000):
        yield from _commands(scratch, peers)
    yield from _scoring()
    yield from _evaluating(scratch)
