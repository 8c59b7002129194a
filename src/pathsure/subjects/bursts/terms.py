"""The terms that burst in dated text."""

from datetime import UTC, tzinfo

import numpy as np
import polars as pl

from pathsure.data.events import DatedTexts
from pathsure.data.result import Rows
from pathsure.errors import PathsureError
from pathsure.subjects.bursts.automaton import Automaton
from pathsure.subjects.bursts.batches import topic_runs
from pathsure.subjects.bursts.periods import cut_into_periods
from pathsure.subjects.bursts.result import Bursts
from pathsure.subjects.peers.tokens import token_table


def term_bursts(documents: DatedTexts, automaton: Automaton, per: str | None = None, zone: tzinfo = UTC) -> Bursts:
    """For each term, the periods when it is in a raised share of the documents; heaviest first."""
    periods = cut_into_periods(documents.times, documents.dated, per, zone)
    uses = token_table(documents.texts)
    if not len(uses):
        raise PathsureError("the texts hold no words")
    terms = uses["token"].unique().sort()
    uses = uses.select("row", pl.col("token").cast(pl.Enum(terms)).to_physical()).unique()
    topics, totals = uses["token"].to_numpy().astype(np.int64), np.bincount(periods.of_item).astype(float)
    runs, places = topic_runs(topics, periods.of_item[uses["row"].to_numpy()], totals, automaton)
    rows = Rows(
        term=terms.gather(runs.row).to_list(),
        level=runs.level,
        start=periods.starts[runs.first],
        end=periods.ends[runs.stop - 1],
        weight=runs.weight,
        events=runs.hits.astype(np.int64),
        rate_ratio=runs.hits / runs.exposure / (np.bincount(topics)[runs.row] / totals.sum()),
        chance=runs.chance(places),
        open=runs.stop == len(totals),
    )
    return Bursts(
        kind="terms",
        n=len(documents.times),
        dated=documents.dated,
        scale=automaton.scale,
        gamma=automaton.gamma,
        period=periods.unit,
        bursts=rows,
        notes=documents.notes,
    )
