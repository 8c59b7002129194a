"""Peers' files give a choice of neighbours beside each set of labels, and an evaluation beside queries."""

from collections.abc import Iterator

from pathsure.api.peers import choose, evaluate
from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.data.peers import PeerTexts
from pathsure.readers.peers.memory import join_texts

SAMPLED_NODES, TRIALS = 150, 1


def findings(pile: Pile) -> Iterator[Finding]:
    files, shared = _read_texts(pile, "peer-files")
    if not files:
        return
    labels = pile.of_kind("peer-labels")
    for item in labels:
        with pile.attempt(item):
            yield Finding("peers choose", [*files, item], choose(join_texts(shared), pile.read(item), seed=pile.seed))
    queries, asked = _read_texts(pile, "peer-queries")
    if queries:
        with pile.attempt(*queries):
            result = evaluate(
                join_texts(shared),
                join_texts(asked),
                classifier="svm",
                nodes=SAMPLED_NODES,
                trials=TRIALS,
                confidence=pile.confidence,
                seed=pile.seed,
            )
            yield Finding("peers evaluate", files + queries, result)
    for item in files:
        pile.skip(item, "holds peers' files, which need usable labels or queries beside them")


def _read_texts(pile: Pile, kind: str) -> tuple[list[Item], list[PeerTexts]]:
    items, parts = [], []
    for item in pile.of_kind(kind):
        with pile.attempt(item):
            parts.append(pile.read(item))
            items.append(item)
    return items, parts
