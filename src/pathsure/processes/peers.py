"""A file-sharing overlay: interest groups, Zipf popularity and timed queries."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pathsure.data.peers import PeerTexts

TITLES_PER_ARTIST = 12
DAY = 86_400
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@dataclass(frozen=True)
class Overlay:
    files: PeerTexts
    queries: PeerTexts
    peers: pl.Series
    groups: np.ndarray


def overlay(
    rng: np.random.Generator,
    peers: int,
    groups: int,
    artists: int,
    files: float,
    queries: float,
    zipf: float,
    loyalty: float,
) -> Overlay:
    """Peers share and search for "artist - title.mp3", with mean counts `files` and `queries`.

    Artists and peers each belong to one group. A peer picks from its own group with probability `loyalty`, otherwise
    from any, and within the group by Zipf's law. Library sizes are lognormal, and queries arrive as a Poisson process.
    """
    names = "peer" + pl.int_range(peers, eager=True).cast(pl.String).str.zfill(len(str(peers - 1)))
    membership = rng.integers(groups, size=peers)
    words = _words(rng, 3 * artists)
    given, title_words = words[:artists], words[artists:]
    # Half the artists have a second word, which others may share.
    second = " " + title_words.gather(_zipf(rng, len(title_words), 0.6, artists))
    artist_names = given + second.scatter(np.flatnonzero(rng.random(artists) < 0.5), "")
    first_word, last_word = (
        title_words.gather(_zipf(rng, len(title_words), 0.8, artists * TITLES_PER_ARTIST)) for _ in range(2)
    )
    titles = first_word + " " + last_word

    def pick(counts: np.ndarray) -> tuple[np.ndarray, pl.Series, pl.Series]:
        owners = np.repeat(np.arange(peers), counts)
        group = np.where(rng.random(len(owners)) < loyalty, membership[owners], rng.integers(groups, size=len(owners)))
        artist = _zipf(rng, artists // groups, zipf, len(owners)) * groups + group
        title = artist * TITLES_PER_ARTIST + _zipf(rng, TITLES_PER_ARTIST, zipf, len(owners))
        return owners, artist_names.gather(artist), titles.gather(title)

    owners, artist, title = pick(1 + rng.poisson((files - 1) * rng.lognormal(-0.32, 0.8, peers)))
    shared = pl.DataFrame({"peer": names.gather(owners), "file": (artist + " - " + title).str.to_titlecase() + ".mp3"})
    shared = shared.unique(maintain_order=True)

    askers, artist, title = pick(rng.poisson(queries, peers))
    asked = artist + (" " + title).scatter(np.flatnonzero(rng.random(len(askers)) < 0.6), "")
    times = np.sort(rng.uniform(0, DAY, len(askers))).round(3)
    order = rng.permutation(len(askers))
    timed = PeerTexts(names.gather(askers[order]), asked.gather(order), times)
    return Overlay(PeerTexts(shared["peer"], shared["file"]), timed, names, membership)


def _zipf(rng: np.random.Generator, ranks: int, exponent: float, size: int) -> np.ndarray:
    weights = np.arange(1.0, ranks + 1) ** -exponent
    return rng.choice(ranks, size, p=weights / weights.sum())


def _words(rng: np.random.Generator, count: int) -> pl.Series:
    """Distinct pronounceable words."""
    length = 3 if count <= len(_SYLLABLES) ** 3 else 4
    digits = np.unravel_index(rng.choice(len(_SYLLABLES) ** length, count, replace=False), (len(_SYLLABLES),) * length)
    return pl.select(pl.concat_str([pl.Series(_SYLLABLES).gather(digit) for digit in digits])).to_series()
