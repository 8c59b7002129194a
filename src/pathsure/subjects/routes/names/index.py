"""Which spellings are one mutation away from which, found by hash joins and not pair by pair."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pathsure.subjects.routes.arrays import Floats, Ints, best_in_group, group_sizes
from pathsure.subjects.routes.names.words import Spellings

INTACT, DROP, REPEAT, SHUFFLE = range(4)
SHUFFLE_PARENTS = 6  # of the spellings that differ in the order of one word's letters


@dataclass(frozen=True, eq=False)
class Mutations:
    """Rows: a mutation of `kind` turns `parent` into `child`, with this `chance` among its kind.

    `renumbered` marks shuffles that move digits alone, as between AS-0123 and AS-0321.
    """

    parent: Ints
    child: Ints
    kind: NDArray[np.int8]
    chance: Floats
    renumbered: NDArray[np.bool_]


def matches(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Every pair of rows with equal keys."""
    import polars as pl

    tables = [pl.DataFrame({"key": keys}).with_row_index() for keys in (left, right)]
    pairs = tables[0].join(tables[1], on="key", maintain_order="left_right")
    return tuple(pairs[side].to_numpy().astype(np.int64) for side in ("index", "index_right"))  # type: ignore[return-value]


def hashes_without_word(spellings: Spellings) -> NDArray[np.uint64]:
    """For each word, the hash of its spelling once that word is gone."""
    moved_up = spellings.terms(spellings.words, shift=-1)
    # All words move up one place, but for those before the lost one, which stay, and the lost one itself.
    staying = spellings.terms(spellings.words) - moved_up
    hashes = np.cumsum(staying) - staying
    hashes += (np.add.reduceat(moved_up, spellings.starts) - hashes[spellings.starts])[spellings.owner]
    hashes -= moved_up
    return hashes


def with_repairs(seen: Spellings, word_chances: Floats, unexplained: Ints) -> Spellings:
    """Add true names that may never appear intact: a repeat undone, or a shuffle put back."""
    suspects = seen.take(unexplained)
    repeated = np.flatnonzero(suspects.repeats > 1)
    copies = suspects.take(suspects.owner[repeated])
    kept = np.delete(copies.words, copies.starts + repeated - suspects.starts[suspects.owner[repeated]])
    shortened = Spellings(seen.vocabulary, copies.lengths - 1, kept)

    anagram = seen.vocabulary.anagram
    usual = best_in_group(anagram, word_chances)[anagram]
    odd = np.flatnonzero(usual[suspects.words] != suspects.words)
    reordered = suspects.take(suspects.owner[odd])
    reordered.words[reordered.starts + odd - suspects.starts[suspects.owner[odd]]] = usual[suspects.words[odd]]

    repairs = shortened.joined(reordered)
    hashes, rows = np.unique(repairs.hashes, return_index=True)
    return seen.joined(repairs.take(np.sort(rows[group_sizes(np.append(hashes, seen.hashes))[: len(hashes)] == 1])))


def _shuffles(spellings: Spellings, word_chances: Floats) -> tuple[Ints, Ints]:
    """Pairs of words, each in a spelling, that differ in the order of their letters where all other words agree."""
    words = spellings.words
    family = spellings.terms(~spellings.vocabulary.anagram.astype(np.int32)[words])
    family -= spellings.terms(words)
    family += spellings.hashes[spellings.owner]
    members = np.flatnonzero(group_sizes(family) > 1)
    members = members[np.lexsort((-word_chances[words[members]], family[members]))]
    family = family[members]
    leaders = np.arange(len(members)) - np.searchsorted(family, family) < SHUFFLE_PARENTS
    found, leader = matches(family, family[leaders])
    shuffled, original = members[found], members[leaders][leader]
    return shuffled[shuffled != original], original[shuffled != original]


def mutations(spellings: Spellings, word_chances: Floats) -> Mutations:
    """Every way in which one of the spellings can come from another, or from itself."""
    owner, words, vocabulary, lengths = spellings.owner, spellings.words, spellings.vocabulary, spellings.lengths
    everyone = np.arange(len(spellings))
    cut, shorter = matches(hashes_without_word(spellings), spellings.hashes)
    length, others = lengths[owner[cut]], spellings.repeats[cut] - 1
    copy = others > 0
    shuffled, original = _shuffles(spellings, word_chances)
    one_order = np.exp(-np.minimum(vocabulary.log_orders, 200))
    renumbered = vocabulary.pattern[words[shuffled]] == vocabulary.pattern[words[original]]
    parts = [
        (everyone, everyone, INTACT, np.ones(len(everyone))),
        (owner[cut], shorter, DROP, 1 / length),
        (shorter[copy], owner[cut[copy]], REPEAT, others[copy] / ((length[copy] - 1) * length[copy])),
        # A shuffle can leave a word as it was, and always does so to a word of one letter.
        (everyone, everyone, SHUFFLE, np.add.reduceat(one_order[words], spellings.starts) / lengths),
        (owner[original], owner[shuffled], SHUFFLE, one_order[words[original]] / lengths[owner[original]]),
    ]
    parents, children, kinds, chances = zip(*parts, strict=True)
    kind = np.repeat(np.array(kinds, np.int8), [len(part) for part in parents])
    return Mutations(
        parent=np.concatenate(parents),
        child=np.concatenate(children),
        kind=kind,
        chance=np.concatenate(chances),
        renumbered=np.pad(renumbered, (len(kind) - len(renumbered), 0)),
    )
