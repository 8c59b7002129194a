"""Which spellings are one mutation away from which, found by hash joins and not pair by pair."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pathsure.subjects.routes.arrays import Floats, Ints, best_in_group, groups, scramble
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
    kind: Ints
    chance: Floats
    renumbered: NDArray[np.bool_]


def matches(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Every pair of rows with equal keys."""
    tables = [pl.DataFrame({"key": keys}).with_row_index() for keys in (left, right)]
    pairs = tables[0].join(tables[1], on="key", maintain_order="left_right")
    return tuple(pairs[side].to_numpy().astype(np.int64) for side in ("index", "index_right"))  # type: ignore[return-value]


def hashes_without_word(spellings: Spellings) -> NDArray[np.uint64]:
    """For each word, the hash of its spelling once that word is gone."""
    before = np.cumsum(spellings.terms) - spellings.terms
    moved_up = np.cumsum(scramble(((spellings.places - 1) << 32) + spellings.words))
    first = spellings.starts[spellings.owner]
    last = first + spellings.lengths[spellings.owner] - 1
    return before - before[first] + moved_up[last] - moved_up


def with_repairs(seen: Spellings, word_chances: Floats, unexplained: Ints) -> Spellings:
    """Add true names that may never appear intact: a repeat undone, or a shuffle put back."""
    suspects = seen.take(unexplained)
    repeated = np.flatnonzero(suspects.repeats > 1)
    copies = suspects.take(suspects.owner[repeated])
    kept = np.delete(copies.words, copies.starts + suspects.places[repeated])
    shortened = Spellings(seen.vocabulary, copies.lengths - 1, kept)

    anagram = seen.vocabulary.anagram
    usual = best_in_group(anagram, word_chances)[anagram]
    odd = np.flatnonzero(usual[suspects.words] != suspects.words)
    reordered = suspects.take(suspects.owner[odd])
    reordered.words[reordered.starts + suspects.places[odd]] = usual[suspects.words[odd]]

    repairs = shortened.joined(reordered)
    hashes, rows = np.unique(repairs.hashes, return_index=True)
    return seen.joined(repairs.take(np.sort(rows[~np.isin(hashes, seen.hashes)])))


def mutations(spellings: Spellings, word_chances: Floats) -> Mutations:
    """Every way in which one of the spellings can come from another, or from itself."""
    owner, words, vocabulary = spellings.owner, spellings.words, spellings.vocabulary
    length = spellings.lengths[owner]
    everyone = np.arange(len(spellings))

    cut, shorter = matches(hashes_without_word(spellings), spellings.hashes)
    is_copy = spellings.repeats[cut] > 1
    copy = cut[is_copy]
    copy_chance = (spellings.repeats[copy] - 1) / ((length[copy] - 1) * length[copy])

    any_order = scramble(~((spellings.places << 32) + vocabulary.anagram[words]))
    family, sizes = groups(spellings.hashes[owner] - spellings.terms + any_order)
    members = np.flatnonzero(sizes[family] > 1)
    members = members[np.lexsort((-word_chances[words[members]], family[members]))]
    family = family[members]
    leaders = np.arange(len(members)) - np.searchsorted(family, family) < SHUFFLE_PARENTS
    found, leader = matches(family.astype(np.uint64), family[leaders].astype(np.uint64))
    shuffled, original = members[found], members[leaders][leader]
    shuffled, original = shuffled[shuffled != original], original[shuffled != original]
    one_order = np.exp(-np.minimum(vocabulary.log_orders, 200))[words] / length
    renumbered = vocabulary.pattern[words[shuffled]] == vocabulary.pattern[words[original]]

    parts = [
        (everyone, everyone, INTACT, np.ones(len(everyone))),
        (owner[cut], shorter, DROP, 1 / length[cut]),
        (shorter[is_copy], owner[copy], REPEAT, copy_chance),
        # A shuffle can leave a word as it was, and always does so to a word of one letter.
        (everyone, everyone, SHUFFLE, np.add.reduceat(one_order, spellings.starts)),
        (owner[original], owner[shuffled], SHUFFLE, one_order[original]),
    ]
    kind = np.concatenate([np.full(len(part[0]), part[2]) for part in parts])
    return Mutations(
        parent=np.concatenate([part[0] for part in parts]),
        child=np.concatenate([part[1] for part in parts]),
        kind=kind,
        chance=np.concatenate([part[3] for part in parts]),
        renumbered=np.concatenate([np.zeros(len(kind) - len(renumbered), bool), renumbered]),
    )
