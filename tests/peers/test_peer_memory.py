import numpy as np
import pandas as pd
import polars as pl
import pytest

import pathsure

PEERS = [2**60 + at for at in range(4)]
NAMES = ["Abba - SOS", "Abba - Waterloo", "Blur - Tender", "Abba, live"]
FRAME = pd.DataFrame({"file": NAMES, "size": 5, "peer": PEERS})


def held(files):
    matrix, peers, tokens = pathsure.peers.token_matrix(files)
    return matrix.toarray().tolist(), peers, tokens


@pytest.mark.parametrize(
    "files",
    [
        FRAME,
        FRAME.set_index("peer"),
        FRAME.set_index("peer")["file"],
        FRAME.to_dict("records"),
        pl.DataFrame(FRAME.to_dict("list")),
        {peer: [name] for peer, name in zip(PEERS, NAMES, strict=True)},
    ],
    ids=lambda files: type(files).__name__,
)
def test_columns_in_memory_are_found_by_name(files):
    assert held(files) == held([(str(peer), name) for peer, name in zip(PEERS, NAMES, strict=True)])


@pytest.mark.parametrize(("header", "pattern"), [("", "{} {}\n"), ("peer\tsha1\tname\n", "{}\tab12\t{}\n")])
def test_spaces_may_stand_for_the_tab_and_hashes_stay_out(tmp_path, header, pattern):
    (tmp_path / "files").write_text(header + "".join(map(pattern.format, PEERS, NAMES)))
    assert held(tmp_path / "files") == held(FRAME)


def test_good_peers_that_share_nothing_are_misspelt():
    with pytest.raises(pathsure.UsageError, match="share no files"):
        pathsure.peers.choose(FRAME, {"x": 1, "y": 1, PEERS[2]: 0})


def test_a_model_scores_frames_by_column_name_and_refuses_deep_json():
    model = pathsure.peers.PeerModel(("a", "b"), (3.0, 1.0), -2.0, 0.5)
    expected = model.score(answer for answer in (True, False))
    assert np.allclose([model.score_matrix([[1, 0]]), model.score_matrix(pd.DataFrame({"b": [0], "a": [1]}))], expected)
    with pytest.raises(pathsure.UsageError):
        pathsure.peers.PeerModel.from_json('{"a":' + "[" * 100_000)
