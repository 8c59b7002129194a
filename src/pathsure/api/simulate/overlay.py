"""A simulated file-sharing overlay."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pathsure.api.simulate.writing import deliver
from pathsure.data.peers import PeerLabels, PeerTexts
from pathsure.errors import UsageError, require_count, require_within
from pathsure.output import whole_file
from pathsure.processes.peers import overlay
from pathsure.processes.simulation import Simulation
from pathsure.readers.source import Location
from pathsure.subjects.peers.libraries import index_files
from pathsure.subjects.peers.oracle import Oracle

MOST_ROWS, MOST_ARTISTS = 50_000_000, 1_000_000


@dataclass(frozen=True)
class OverlayData:
    """`labels` are one node's view of some random peers, and `truth` its view of them all."""

    files: PeerTexts
    queries: PeerTexts
    labels: PeerLabels
    truth: PeerLabels
    groups: np.ndarray


def peers(
    *,
    peers: int = 1000,
    groups: int = 20,
    artists: int = 4000,
    files: float = 40,
    queries: float = 8,
    zipf: float = 1.0,
    loyalty: float = 0.8,
    labelled: int | None = None,
    seed: int = 0,
    out: Location | None = None,
    queries_out: Location | None = None,
    labels_out: Location | None = None,
) -> Simulation:
    """Peers in interest groups, who share a mean of `files` files and make a mean of `queries` queries in a day.

    `out` gets the files. The timed queries, and the first querying node's labels for `labelled` random peers (100 by
    default), go beside it unless they are given places of their own: net.tsv, net-queries.tsv and net-labels.tsv.
    """
    require_count("peers", peers, 2)
    labelled = min(100, peers // 2) if labelled is None else labelled
    require_count("labelled", labelled, 1, peers - 1)
    require_count("artists", artists, 1, MOST_ARTISTS)
    require_count("groups", groups, 1, artists)
    require_count("seed", seed, 0)
    require_within(
        files=(files, 1, MOST_ROWS), queries=(queries, 0, MOST_ROWS), loyalty=(loyalty, 0, 1), zipf=(zipf, 0, 10)
    )
    if peers * (files + queries) > MOST_ROWS:
        raise UsageError(f"that is past the limit of {MOST_ROWS:,} files and queries")
    rng = np.random.default_rng(seed)
    made = overlay(rng, peers, groups, artists, files, queries, zipf, loyalty)
    if not len(made.queries.peers):
        raise UsageError("no peer happened to make a query; ask for more peers or more queries")

    node = made.queries.peers[0]
    own = made.queries.texts.filter(made.queries.peers == node)
    libraries = index_files(made.files)
    good = Oracle(libraries).answers(libraries.encode(own)).sum(axis=0) > 0
    others = np.flatnonzero((libraries.peers != node).to_numpy())
    known = np.sort(rng.choice(others, labelled, replace=False))
    labels = PeerLabels(libraries.peers.gather(known), good[known])

    queries_out, labels_out = queries_out or _beside(out, "queries"), labels_out or _beside(out, "labels")
    places = [Path(place).resolve() for place in (out, queries_out, labels_out) if place is not None]
    if len(set(places)) < len(places):
        raise UsageError("the files, the queries and the labels each need a file of their own")
    for place, columns in (
        (queries_out, {"peer": made.queries.peers, "query": made.queries.texts, "time": made.queries.times}),
        (labels_out, {"peer": labels.peers, "label": labels.good.astype(int)}),
    ):
        if place is not None:
            with whole_file(place) as stream:
                stream.write(_tsv(columns))
    truth = {
        "peers": peers,
        "groups": groups,
        "zipf": zipf,
        "files": len(made.files.peers),
        "queries": len(made.queries.peers),
        "node": node,
        "node_queries": own.to_list(),
        "good_share": float(good[others].mean()),
        "queries_out": queries_out and str(queries_out),
        "labels_out": labels_out and str(labels_out),
    }
    data = OverlayData(made.files, made.queries, labels, PeerLabels(libraries.peers, good), made.groups)
    shared = {"peer": made.files.peers, "file": made.files.texts}
    return deliver("peers", truth, data, out, lambda stream: stream.write(_tsv(shared)))


def _tsv(columns: dict) -> bytes:
    return pl.DataFrame(columns).write_csv(separator="\t").encode()


def _beside(out: Location | None, part: str) -> Path | None:
    if out is None or (Path(out).exists() and not Path(out).is_file()):
        return None
    stem, dot, suffixes = Path(out).name.partition(".")
    return Path(out).with_name(f"{stem}-{part}{dot}{suffixes}")
