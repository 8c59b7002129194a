"""Peers' files, queries and labels that are already in memory: mappings, rows or data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pathsure.data.peers import PeerLabels, PeerTexts
from pathsure.errors import UsageError


def as_texts(data: Any) -> PeerTexts:
    """From {peer: texts}, or from rows or columns of a peer, a text and optionally a time."""
    if isinstance(data, PeerTexts):
        return data
    if isinstance(data, Mapping):
        data = [
            (peer, text)
            for peer, own in data.items()
            for text in ([own] if isinstance(own, str) else list(own) or [""])
        ]
    peers, texts, *rest = _columns(data)
    times = np.asarray(rest[0]) if rest else None
    return PeerTexts(_text(peers), _text(texts), times)


def as_labels(data: Any) -> PeerLabels:
    """From {peer: label}, or from rows or columns of a peer and a label."""
    if isinstance(data, PeerLabels):
        return data
    peers, labels, *_ = _columns(
        list(data.items()) if hasattr(data, "items") and not hasattr(data, "columns") else data
    )
    if not np.isin(np.asarray(labels), (0, 1)).all():
        raise UsageError("every label must be 0 or 1, or False or True")
    return join_labels([PeerLabels(_text(peers), np.asarray(labels).astype(bool))])


def join_texts(parts: list[PeerTexts]) -> PeerTexts:
    clocks = [part.times for part in parts if part.times is not None]
    if 0 < len(clocks) < len(parts):
        raise UsageError("some of the query files have times and some have none")
    peers, texts = pl.concat([part.peers for part in parts]), pl.concat([part.texts for part in parts])
    return PeerTexts(peers, texts, np.concatenate(clocks) if clocks else None)


def join_labels(parts: list[PeerLabels]) -> PeerLabels:
    frame = pl.concat([pl.DataFrame({"peer": part.peers, "good": part.good}) for part in parts]).unique(
        maintain_order=True
    )
    if len(both := frame["peer"].filter(frame["peer"].is_duplicated())):
        raise UsageError(f"the peer {both[0]!r} is labelled both good and bad")
    return PeerLabels(frame["peer"], frame["good"].to_numpy())


def _columns(data: Any) -> list[Any]:
    try:
        columns = [data[name] for name in data.columns] if hasattr(data, "columns") else list(zip(*data, strict=True))
    except (TypeError, ValueError):
        columns = []
    if len(columns) < 2 or not len(columns[0]):
        raise UsageError("expected a path, a mapping, or at least one row of a peer and a value")
    return columns


def _text(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column.cast(pl.String).fill_null("")
    return pl.Series(["" if cell is None or cell != cell else str(cell) for cell in column], dtype=pl.String)
