"""Node names, and the numbers that stand for them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

# Only a number that prints back as the same text may stand for its name: 007 and 7 are two nodes.
PLAIN_NUMBER = r"^(0|[1-9][0-9]{0,17})$"


def as_numbers_if_plain(names: pl.Series) -> np.ndarray | pl.Series:
    plain = names.head(1).str.contains(PLAIN_NUMBER).all() and names.str.contains(PLAIN_NUMBER).all()
    return names.cast(pl.Int64).to_numpy() if plain else names


def number_names(*lists: pl.Series | Sequence[str]) -> tuple[np.ndarray | pl.Series, list[np.ndarray]]:
    """The distinct names in order, and each list as numbers among them."""
    ends = pl.concat([pl.Series("node", names, dtype=pl.String) for names in lists])
    distinct = as_numbers_if_plain(ends.unique())
    names = np.sort(distinct) if isinstance(distinct, np.ndarray) else distinct.sort()
    numbers = positions(ends, pl.Series(names).cast(pl.String))
    return names, np.split(numbers, np.cumsum([*map(len, lists)])[:-1])


def positions(wanted: pl.Series, names: pl.Series) -> np.ndarray:
    """Where each wanted name stands among the distinct `names`; -1 where it does not."""
    table = names.alias("node").to_frame().with_row_index("position")
    found = wanted.alias("node").to_frame().join(table, on="node", how="left", maintain_order="left")
    return found["position"].cast(pl.Int32).fill_null(-1).to_numpy()
