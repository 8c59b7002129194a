"""What the mesh functions take, from files or from memory."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pathsure.data.result import Rows
from pathsure.data.routing import Measurements, Pairs, Quantity, Routing
from pathsure.errors import InputError, UsageError, require_choice
from pathsure.readers.mesh import (
    HEADER_WORDS,
    QUANTITIES,
    SOURCE,
    TARGET,
    looks_like_measurements,
    matrices,
    measurements,
)
from pathsure.readers.source import Source, is_location, sources
from pathsure.readers.tabular import IN_MS, Table, sniff, table_in_memory
from pathsure.readers.times import DateOrder
from pathsure.subjects.mesh.patterns import Named, match_nodes
from pathsure.subjects.mesh.summary import Summary
from pathsure.threads import in_threads
from pathsure.units import seconds

Names = str | os.PathLike[str] | Iterable[Any] | None

_SITE_HEADERS = ("site", "sites", "node", "nodes", "name")


@dataclass(frozen=True)
class Network:
    """The options that say how paths are routed."""

    topology: Any = None
    routes: Any = None
    sites: Names = None
    undirected: bool = False
    metric: str | None = None
    split: str | None = None
    input_format: str | None = None

    def routing(self) -> Routing | None:
        """None where neither a topology nor routes were given."""
        if self.topology is not None and self.routes is not None:
            raise UsageError("give --topology or --routes, not both")
        for option in ("undirected", "metric", "split"):
            if getattr(self, option) and (self.topology is None or isinstance(self.topology, Routing)):
                raise UsageError(f"--{option} applies only to --topology")
        for given in (self.topology, self.routes):
            if isinstance(given, Routing):
                return given if self.sites is None else self._among_sites(given)
        if self.topology is not None:
            return self._shortest()
        if self.routes is None:
            return None
        from pathsure.api.campaigns import load_traces
        from pathsure.subjects.mesh.listed import from_traces

        for source in sources(self.routes) if is_location(self.routes) and self.routes not in ("-", ["-"]) else ():
            if _holds_shares(source):
                raise source.error(
                    "is a routing matrix, which does not say where its paths begin and end; --routes needs one path"
                    " a line, node by node. Give links with --topology, or see `pathsure traffic estimate --routing`"
                )
        routing = from_traces(load_traces(self.routes, self.input_format, repeats=True))
        return routing if self.sites is None else self._among_sites(routing)

    def site_numbers(self, names: Sequence[str]) -> np.ndarray:
        return match_nodes(
            names, [item if isinstance(item, str) else ",".join(item) for item in named(self.sites)], "--sites"
        )

    def _among_sites(self, routing: Routing) -> Routing:
        from pathsure.subjects.mesh.listed import between

        return between(routing, self.site_numbers(routing.paths.names))

    def _shortest(self) -> Routing:
        from pathsure.readers.graphs.load import load_graph
        from pathsure.subjects.mesh.shortest import route

        metric: Any = self.metric or "auto"
        split: Any = self.split or "paths"
        require_choice("metric", metric, ("auto", "weights", "distance", "hops"))
        require_choice("split", split, ("paths", "hops"))
        graph = load_graph(self.topology, undirected=self.undirected, input_format=self.input_format)
        if graph.timed is not None and is_location(self.topology):
            for source in filter(looks_like_measurements, sources(self.topology)):
                raise source.error("holds measurements of paths, and --topology needs the links")
        return route(graph, None if self.sites is None else self.site_numbers(graph.names), metric, split)


@dataclass(frozen=True)
class Reading:
    """The options that say how measurements are read."""

    quantity: Quantity | None = None
    step: str | float | None = None
    unit: str | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None

    def load(self, given: Any) -> Measurements:
        """From tables of time, source, target and a value; or from square matrices, one for each time."""
        if isinstance(given, Measurements):
            return given
        if self.quantity is not None:
            require_choice("quantity", self.quantity, QUANTITIES)
        require_choice("unit", self.unit or "ms", IN_MS)
        step = None if self.step is None else seconds(self.step, "--step")
        if is_location(given):
            found = matrices.in_time_order(sources(given))
            if any(map(_names_pairs, found)):
                whole = _joined([self._from_table(measurements.pairs_table(source), step) for source in found])
                return replace(whole, notes=(*(note for source in found for note in source.notes), *whole.notes))
            squares = in_threads(matrices.read, found, "Reading")
        elif isinstance(given, np.ndarray) and given.ndim == 3 and given.size:
            squares = [matrices.load_numbers(square, "the matrices") for square in given]
        else:
            return self._from_table(table_in_memory(given, self.timezone), step)
        return matrices.delay_series(squares, self.quantity, to_ms=IN_MS[self.unit or "ms"], step=step)

    def _from_table(self, table: Table, step: float | None) -> Measurements:
        if self.unit is not None:
            raise UsageError("--unit applies only to matrices; a table names its unit in the header, as in rtt_s")
        return measurements.from_table(
            table, quantity=self.quantity, step=step, timezone=self.timezone, date_order=self.date_order
        )


def _holds_shares(source: Source) -> bool:
    """Whether the rows, past any label, are all numbers from 0 to 1."""
    layout = sniff(source.head)
    if layout is None or layout.width < 3 or len(layout.rows) < 2:
        return False
    cells = [cell.strip() for row in layout.rows for cell in row[1:]]
    share = re.compile(r"0([.,]\d*)?|1([.,]0*)?(e\+00)?|0\.0*e\+00|\d\.?\d*e-\d+")
    return len(cells) > 2 * len(layout.rows) - 1 and all(map(share.fullmatch, cells))


def _names_pairs(source: Source) -> bool:
    layout = sniff(source.head, HEADER_WORDS)
    return layout is not None and layout.find(*SOURCE) is not None and layout.find(*TARGET) is not None


def _joined(parts: list[Measurements]) -> Measurements:
    """Several files, each of some times or of some paths, as one."""
    first = parts[0]
    if len(parts) == 1:
        return first
    paths = Pairs.of(list(dict.fromkeys(part.paths.ends(path) for part in parts for path in range(len(part.paths)))))
    times = np.unique(np.concatenate([part.times for part in parts]))
    values = np.full((len(times), len(paths)), np.nan)
    for part in parts:
        require_same_quantity(first, part)
        cells = np.ix_(np.searchsorted(times, part.times), paths.find(part.paths))
        values[cells] = np.where(np.isnan(part.values), values[cells], part.values)
    notes = tuple(note for part in parts for note in part.notes)
    return Measurements(
        f"{first.name} and {len(parts) - 1:,} more", paths, times, values, first.quantity, first.dated, notes=notes
    )


def require_same_quantity(one: Measurements, other: Measurements) -> None:
    if one.quantity != other.quantity:
        raise InputError(other.name, f"holds {other.quantity}, but {one.name} holds {one.quantity}")


def among(given: Measurements, routing: Routing | None, network: Network) -> Measurements:
    """Without the paths that `--sites` leaves out."""
    if network.sites is None:
        return given
    if routing is None:
        sites = network.site_numbers(given.paths.names)
        inside = np.isin(given.paths.sources, sites) & np.isin(given.paths.targets, sites)
    else:
        inside = routing.paths.find(given.paths) >= 0
    if not inside.any():
        raise InputError(given.name, "holds no path between the sites")
    notes = (
        ()
        if inside.all()
        else (f"{int((~inside).sum()):,} paths of {given.name} are not between the sites, and are left out.",)
    )
    return replace(given.keep_paths(np.flatnonzero(inside)), notes=given.notes + notes)


def named(given: Names) -> list[Named]:
    """Names, patterns and pairs. A file holds one of them a line; a file or table may have source and target."""
    given = getattr(given, "selected", given)
    if hasattr(given, "columns"):
        return _pairs_in(table_in_memory(given.columns if isinstance(given, Rows) else given))
    items: list[Named] = []
    for item in () if given is None else [given] if isinstance(given, str | os.PathLike) else given:
        if isinstance(item, tuple | list) and len(item) == 2:
            items.append((str(item[0]), str(item[1])))
        elif isinstance(item, os.PathLike) or (isinstance(item, str) and len(item) < 250 and Path(item).is_file()):
            items += _listed(Source(item))
        else:
            items.append(str(item))
    return items


def _pairs_in(table: Table) -> list[Named]:
    pairs = measurements.read_pairs(table)[0]
    return [pairs.ends(index) for index in range(len(pairs))]


def _listed(source: Source) -> list[Named]:
    if _names_pairs(source):
        return _pairs_in(measurements.pairs_table(source))
    lines: list[Named] = [
        line.strip().strip('"') for line in source.text().splitlines() if line.strip() and not line.startswith("#")
    ]
    if lines and str(lines[0]).casefold() in _SITE_HEADERS:
        del lines[0]
    if not lines:
        raise source.error("names nothing")
    return lines


def by_pair(given: Any, *aliases: str) -> dict[tuple[str, str], float]:
    """One number for each source and target: from a mapping, or from a table with a column of these names."""
    if isinstance(given, Mapping) and all(isinstance(key, tuple) for key in given):
        if not given or not np.isfinite(list(given.values())).all():
            raise UsageError(f"each pair needs a finite {aliases[0]}")
        return {(str(source), str(target)): float(value) for (source, target), value in given.items()}
    table = measurements.pairs_table(Source(given)) if isinstance(given, str | os.PathLike) else table_in_memory(given)
    pairs, _, rows = measurements.read_pairs(table)
    values = table.numbers(table.require(*aliases), units={**IN_MS, "%": 0.01})
    if len(rows) < len(table):
        raise table.error(int(np.setdiff1d(np.arange(len(table)), rows)[0]), "this pair was given before")
    if np.isnan(values).any():
        raise table.error(int(np.isnan(values).argmax()), f"the {aliases[0]} is empty")
    return {pairs.ends(index): float(values[row]) for index, row in enumerate(rows)}


def summary_of(over: Names, minus: Names, weights: Any) -> Summary:
    return Summary(
        named(over), named(minus), None if weights is None else by_pair(weights, "weight", "traffic", "value")
    )


def link_priors(routing: Routing, given: Any, quantity: Quantity) -> np.ndarray | None:
    """What link means are expected to be proportional to: the user's values, else lengths, else IGP weights."""
    usual = (
        None if quantity == "loss" else routing.link_weights if routing.link_lengths is None else routing.link_lengths
    )
    if given is None:
        return usual
    values = by_pair(given, *QUANTITIES["loss" if quantity == "loss" else "delay_ms"], "mean", "value")
    listed, numbers = Pairs.of(list(values)), np.array(list(values.values()))
    known = [links for links in (routing.links, routing.unused_links) if links]
    if (strange := np.all([links.find(listed) < 0 for links in known], axis=0)).any():
        raise UsageError(f"--link-means: the network has no link {listed.label(int(strange.argmax()))}")
    if (numbers < 0).any() or not numbers.any():
        raise UsageError("--link-means must be zero or more, and not all zero")
    index = listed.find(routing.links)
    index = np.where(index >= 0, index, listed.find(routing.links.reversed()))
    shape = np.ones(len(index)) if usual is None else usual
    scale = numbers[index[index >= 0]].sum() / shape[index >= 0].sum() if (index >= 0).any() else 1.0
    return np.where(index >= 0, numbers[index], scale * shape)
