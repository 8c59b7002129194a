import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pathsure


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The Red Hot Chili Peppers - Californication.mp3", "red hot chili peppers californication mp3"),
        ("remember madonna i’ll", "remember madonna ll"),
        ("red_hot.a.B", "red hot"),
        ("КИНО — Группа крови", "кино группа крови"),
        ("Bjo\u0308rk ＡＢＢＡ İSTANBUL", "björk abba istanbul"),
        ("हिन्दी गाना", "हिन्दी गाना"),
        ("東京事変live 嵐", "live 東京 京事 事変 嵐"),
        ("The The !!!", ""),
        ("", ""),
    ],
)
def test_tokens(text, tokens):
    assert pathsure.peers.tokenise(text) == tokens.split()


def test_one_file_must_hold_every_token():
    files = {"split": ["red wine", "hot tea"], "whole": ["Red Hot"], "tokyo": ["東京事変"]}
    counts, peers = pathsure.peers.answers(files, {"me": ["hot red", "red", "red unknown", "the", "東京"]})
    assert dict(zip(peers, counts.toarray()[peers.index("me")], strict=True)) == {
        "me": 0,
        "split": 1,
        "tokyo": 1,
        "whole": 2,
    }


NAMES = st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "ee"]), max_size=4).map(" ".join)
TABLES = st.dictionaries(st.sampled_from("pqrstu"), st.lists(NAMES, min_size=1, max_size=6), min_size=1)


@given(TABLES, TABLES)
def test_oracle_and_matrix_match_plain_sets(files, queries):
    def answers(peer, query):
        return bool(query) and any(set(query.split()) <= set(name.split()) for name in files.get(peer, []))

    counts, peers = pathsure.peers.answers(files, queries)
    expected = [[sum(answers(peer, query) for query in queries.get(node, [])) for peer in peers] for node in peers]
    assert counts.toarray().tolist() == expected

    matrix, peers, tokens = pathsure.peers.token_matrix(files)
    for peer, row in zip(peers, matrix.toarray(), strict=True):
        assert {tokens[column] for column in np.flatnonzero(row)} == set(" ".join(files[peer]).split())
