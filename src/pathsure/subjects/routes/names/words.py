"""Spellings as arrays of word numbers, and how believable each is as a true name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pathsure.data.ragged import ranks_within
from pathsure.data.snapshots import spans
from pathsure.subjects.routes.arrays import Floats, Ints, group_sizes, groups, scramble

if TYPE_CHECKING:
    import polars as pl

NEW_WORD_SHARE = 0.3  # of the words in true names, those that no other name holds
RARE_WORD_WEIGHT = 0.02  # in the model of letters, of a word that is used once
REPEAT_CHANCE = 0.02  # that a word of a true name repeats one given earlier word


def numbered(texts: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct texts in order of appearance, and the number of each text. Equal 64-bit hashes count as equal."""
    numbers = groups(texts.hash().to_numpy())
    return texts.gather(np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))), numbers


class Vocabulary:
    """Every word in use, with what shuffling its letters could give."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.lengths = np.fromiter(map(len, words), np.int64, len(words))
        self.letters = np.frombuffer("".join(words).encode("utf-32-le"), np.int32)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.digit = (self.letters >= ord("0")) & (self.letters <= ord("9"))
        self.numeric = np.logical_and.reduceat(self.digit | (self.letters == ord(".")), self.starts)
        self.anagram = groups(np.add.reduceat(scramble(self.letters), self.starts))
        place = np.arange(len(self.letters)) - np.repeat(self.starts, self.lengths)
        # Equal for two words that differ in their digits alone.
        self.pattern = np.add.reduceat(scramble(np.where(self.digit, 0, self.letters) + (place << 21)), self.starts)
        # The orders of a word's letters: n! over the factorial of each letter's count.
        keys = np.sort(np.repeat(np.arange(len(words)) << 21, self.lengths) + self.letters)
        first_alike = np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) > 0, np.arange(len(keys)), 0))
        self.log_orders = np.add.reduceat(np.log((place + 1) / (np.arange(len(keys)) - first_alike + 1)), self.starts)

    def log_chances(self, uses: Ints) -> Floats:
        """The log chance of each word under a letter-trigram model of the words used twice."""
        letter = np.insert(groups(np.where(self.digit, ord("0"), self.letters)) + 1, self.starts + self.lengths, 0)
        size = letter.max() + 1
        before = np.roll(letter, 1)
        trigram = groups((np.where(before == 0, 0, np.roll(letter, 2)) * size + before) * size + letter)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(trigram), prepend=-1))
        one, two, three = np.where(before[firsts] == 0, 0, letter[firsts - 2]), before[firsts], letter[firsts]
        common = np.repeat(uses > 1, self.lengths + 1)
        total = np.bincount(trigram, np.where(common, 1.0, RARE_WORD_WEIGHT))
        # Each letter is judged by the others: its own weight is taken out.
        own, chance = np.array([[RARE_WORD_WEIGHT], [1.0]]), np.full((2, len(total)), 1 / 80)
        for context in (np.zeros_like(two), two, one * size + two):
            situation, outcome = groups(context), groups(context * size + three)
            seen = np.maximum(np.bincount(outcome, total)[outcome] - own, 0)
            chance = (seen + 8 * chance) / (np.bincount(situation, total)[situation] - own + 8)
        by_letter = np.log(chance)[common.view(np.int8), trigram]
        digits = np.add.reduceat(self.digit, self.starts, dtype=np.int64)
        return np.add.reduceat(by_letter, self.starts + np.arange(len(self.words))) - digits * np.log(10)


@dataclass(frozen=True, eq=False)
class Spellings:
    """Spelling `i` is the next `lengths[i]` entries of `words`."""

    vocabulary: Vocabulary
    lengths: Ints
    words: NDArray[np.int32]

    @classmethod
    def of(cls, texts: Sequence[str] | pl.Series) -> Spellings:
        """From texts whose words are one space apart."""
        import polars as pl

        split = pl.Series(texts).str.split(" ")
        distinct, words = numbered(split.explode())
        return cls(Vocabulary(distinct.to_list()), split.list.len().cast(pl.Int64).to_numpy(), words.astype(np.int32))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owner(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def terms(self, words: np.ndarray, shift: int = 0) -> NDArray[np.uint64]:
        """Each of the `words` hashed with its place plus `shift`. A spelling's hash is the sum of its terms."""
        keys = ranks_within(np.append(self.starts, len(words))) + shift
        keys <<= 32
        keys += words
        return scramble(keys)

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return np.add.reduceat(self.terms(self.words), self.starts)

    @cached_property
    def repeats(self) -> NDArray[np.int32]:
        """For each word, how many times its spelling holds it."""
        return group_sizes((self.owner.astype(np.int64) << 32) + self.words)

    def text(self, spelling: int) -> str:
        words = self.words[self.starts[spelling] :][: self.lengths[spelling]]
        return " ".join(self.vocabulary.words[word] for word in words)

    def take(self, rows: NDArray[np.integer]) -> Spellings:
        lengths = self.lengths[rows]
        return Spellings(self.vocabulary, lengths, self.words[spans(self.starts[rows], lengths)])

    def joined(self, other: Spellings) -> Spellings:
        return Spellings(self.vocabulary, np.append(self.lengths, other.lengths), np.append(self.words, other.words))

    def log_priors(self, word_chances: Floats) -> Floats:
        """The log chance of each spelling as a true name, from the log chances of its words."""
        chances, again = word_chances[self.words], np.flatnonzero(self.repeats > 1)
        fresh, repeats = chances[again], self.repeats[again]
        chances[again] = (fresh + (repeats - 1) * np.maximum(fresh, np.log(REPEAT_CHANCE))) / repeats
        return np.add.reduceat(chances, self.starts)


def word_chances(spellings: Spellings) -> Floats:
    """The log chance of each word in a true name: by its use elsewhere, or else by its letters."""
    vocabulary = spellings.vocabulary
    uses = np.bincount(spellings.words, minlength=len(vocabulary.words))
    # A shuffle that turns up twice by chance is not a word: most uses go to the true order.
    share = uses / np.bincount(vocabulary.anagram, uses)[vocabulary.anagram]
    familiar = (uses - 1) * share / uses.sum()
    by_letters = vocabulary.log_chances(np.where(share > 0.2, uses, 1)) + np.log(NEW_WORD_SHARE)
    return np.logaddexp(np.log(np.maximum(familiar, 1e-300)), by_letters)
