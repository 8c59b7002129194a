"""Node names, and the numbers that stand for them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

# Only a number that prints back as the same text may stand for its name: 007 and 7 are two nodes.
PLAIN_NUMBER = r"^(0|[1-9][0-9]{0,17})$"


def as_numbers_if_plain(names: pl.Series) -> np.ndarray | pl.Series:
    plain = names.head(1).str.contains(PLAIN_NUMBER).all() and names.str.contains(PLAIN_NUMBER).all()
    return names.cast(pl.Int64).to_numpy() if plain else names


def number_names(
    sources: pl.Series | Sequence[str], targets: pl.Series | Sequence[str]
) -> tuple[np.ndarray | pl.Series, np.ndarray, np.ndarray]:
    """The distinct names in order, and the number of each source and target among them."""
    ends = pl.concat([pl.Series("node", side, dtype=pl.String) for side in (sources, targets)])
    distinct = as_numbers_if_plain(ends.unique())
    names = np.sort(distinct) if isinstance(distinct, np.ndarray) else distinct.sort()
    numbers = positions(ends, pl.Series(names).cast(pl.String))
    return names, numbers[: len(sources)], numbers[len(sources) :]


def positions(wanted: pl.Series, names: pl.Series) -> np.ndarray:
    """Where each wanted name stands among the distinct `names`; -1 where it does not."""
    table = names.alias("node").to_frame().with_row_index("position")
    found = wanted.alias("node").to_frame().join(table, on="node", how="left", maintain_order="left")
    return found["position"].cast(pl.Int32).fill_null(-1).to_numpy()


def distinct_labels(ids: Sequence[str], labels: Sequence[str | None]) -> tuple[list[str], tuple[str, ...]]:
    """Names from labels, and a note if some repeat. A node without a label goes by its id."""
    names = [label or node for node, label in zip(ids, labels, strict=True)]
    counts = Counter(names)
    shared = [index for index, name in enumerate(names) if counts[name] > 1]
    for index in shared:
        name = f"{names[index]}#{ids[index]}"
        while name in counts:
            name += "#"
        names[index], counts[name] = name, 1
    if not shared:
        return names, ()
    return names, (
        f"{len(shared):,} nodes share their label with another; they stay distinct, "
        f"named with their id, as in {names[shared[0]]}.",
    )
