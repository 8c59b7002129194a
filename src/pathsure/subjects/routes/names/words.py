"""Spellings as arrays of word numbers, and how believable each is as a true name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from pathsure.data.snapshots import spans
from pathsure.subjects.routes.arrays import Floats, Ints, groups, scramble

NEW_WORD_SHARE = 0.3  # of the words in true names, those that no other name holds
REPEAT_CHANCE = 0.02  # that a word of a true name repeats one given earlier word


def numbered(items: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct items in order of appearance, and the number of each item."""
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))


class Vocabulary:
    """Every word in use, with what shuffling its letters could give."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.lengths = np.fromiter(map(len, words), np.int64, len(words))
        text = "".join(words).encode("utf-32-le", "surrogatepass")
        self.letters = np.frombuffer(text, np.uint32).astype(np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.owner = np.repeat(np.arange(len(words)), self.lengths)
        self.digit = (self.letters >= ord("0")) & (self.letters <= ord("9"))
        self.numeric = np.logical_and.reduceat(self.digit | (self.letters == ord(".")), self.starts)
        self.anagram = groups(np.add.reduceat(scramble(self.letters), self.starts))[0]
        place = np.arange(len(self.letters)) - self.starts[self.owner]
        # Equal for two words that differ in their digits alone.
        self.pattern = np.add.reduceat(scramble(np.where(self.digit, 0, self.letters) + (place << 21)), self.starts)
        keys, repeats = np.unique((self.owner << 21) + self.letters, return_counts=True)
        self.log_orders = gammaln(self.lengths + 1) - np.bincount(keys >> 21, gammaln(repeats + 1))

    def log_chances(self, uses: Ints) -> Floats:
        """The log chance of each word under a letter-trigram model of the words used twice."""
        letter = groups(np.where(self.digit, ord("0"), self.letters))[0] + 1
        ends = self.starts + self.lengths
        letter = np.insert(letter, ends, 0)
        owner = np.insert(self.owner, ends, np.arange(len(self.words)))
        weight = np.where(uses > 1, 1.0, 0.02)[owner]
        size = letter.max() + 1
        before = np.roll(letter, 1)
        two_before = np.where(before == 0, 0, np.roll(letter, 2))
        chance = np.full(len(letter), 1 / 80)
        for context in (np.zeros_like(letter), before, two_before * size + before):
            situation, outcome = groups(context)[0], groups(context * size + letter)[0]
            # Each letter is judged by the others: its own weight is taken out.
            seen = np.bincount(outcome, weight)[outcome] - weight
            chance = (seen + 8 * chance) / (np.bincount(situation, weight)[situation] - weight + 8)
        digits = np.add.reduceat(self.digit.astype(np.int64), self.starts)
        return np.bincount(owner, np.log(chance)) - digits * np.log(10)


@dataclass(frozen=True, eq=False)
class Spellings:
    """Spelling `i` is the next `lengths[i]` entries of `words`."""

    vocabulary: Vocabulary
    lengths: Ints
    words: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> Spellings:
        """From texts whose words are one space apart."""
        lengths = np.fromiter((text.count(" ") + 1 for text in texts), np.int64, len(texts))
        distinct, words = numbered(" ".join(texts).split(" "))
        return cls(Vocabulary(distinct), lengths, words)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def places(self) -> Ints:
        return np.arange(len(self.words)) - self.starts[self.owner]

    @cached_property
    def terms(self) -> NDArray[np.uint64]:
        """Each word hashed with its place. A spelling's hash is the sum of its terms."""
        return scramble((self.places << 32) + self.words)

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return np.add.reduceat(self.terms, self.starts)

    @cached_property
    def repeats(self) -> Ints:
        """For each word, how many times its spelling holds it."""
        group, sizes = groups((self.owner << 32) + self.words)
        return sizes[group]

    def text(self, spelling: int) -> str:
        words = self.words[self.starts[spelling] :][: self.lengths[spelling]]
        return " ".join(self.vocabulary.words[word] for word in words)

    def take(self, rows: Ints) -> Spellings:
        lengths = self.lengths[rows]
        return Spellings(self.vocabulary, lengths, self.words[spans(self.starts[rows], lengths)])

    def joined(self, *others: Spellings) -> Spellings:
        parts = list(chain([self], others))
        lengths = np.concatenate([part.lengths for part in parts])
        return Spellings(self.vocabulary, lengths, np.concatenate([part.words for part in parts]))

    def log_priors(self, word_chances: Floats) -> Floats:
        """The log chance of each spelling as a true name, from the log chances of its words."""
        fresh = word_chances[self.words]
        shared = fresh + (self.repeats - 1) * np.maximum(fresh, np.log(REPEAT_CHANCE))
        return np.add.reduceat(shared / self.repeats, self.starts)


def word_chances(spellings: Spellings) -> Floats:
    """The log chance of each word in a true name: by its use elsewhere, or else by its letters."""
    vocabulary = spellings.vocabulary
    uses = np.bincount(spellings.words, minlength=len(vocabulary.words))
    # A shuffle that turns up twice by chance is not a word: most uses go to the true order.
    share = uses / np.bincount(vocabulary.anagram, uses)[vocabulary.anagram]
    familiar = (uses - 1) * share / uses.sum()
    by_letters = vocabulary.log_chances(np.where(share > 0.2, uses, 1)) + np.log(NEW_WORD_SHARE)
    return np.logaddexp(np.log(np.maximum(familiar, 1e-300)), by_letters)
