"""Rows of the reader table."""

import re
from collections.abc import Callable

from pathsure.readers.format import Format, Match
from pathsure.readers.graphs import adjacency, recognise
from pathsure.readers.source import STORE_MARKER, Source


def _saying(pattern: str, literal: str = "") -> Callable[[Source], Match]:
    """Looking for a `literal` that every match holds is far quicker than trying the pattern on each line."""
    return lambda source: Match.SURE if literal in source.head and re.search(pattern, source.head) else Match.NO


def _is_store(source: Source) -> Match:
    return Match.SURE if (source.path / STORE_MARKER).is_file() else Match.NO


def _is_webgraph(source: Source) -> Match:
    name = source.plain_name
    if name.endswith(".graph") and source.path.with_name(name.removesuffix("graph") + "properties").is_file():
        return Match.SURE
    return Match.SURE if not source.in_folder and re.search(r"(?m)^graphclass=.*BVGraph", source.head) else Match.NO


def _holds_names(source: Source) -> Match:
    """URLs by id, or AS names. Only a file's own name tells the latter from other numbered text."""
    registry = re.match(r"(?i)(as.?names|autnums)", source.plain_name)
    row = r"(AS)?[\d.]+[ \t,]+.*[A-Za-z].*" if registry else r"(n )?\d+[ \t,]+\w+://.*"
    return Match.SURE if re.search(rf"\A\s*(.*\n)?({row}\n){{3}}", source.head[:8000]) else Match.NO


def _row(name: str, test: Callable[[Source], Match], reader: str, kind: str = "graph") -> Format:
    return Format(name, kind, test, f"pathsure.readers.graphs.{reader}")


FORMATS: tuple[Format, ...] = (
    _row("graph-store", _is_store, "store:read"),
    _row("webgraph", _is_webgraph, "webgraph:read"),
    _row("graphml", _saying(r"\A\s*<[^\0]*?<?graphml[\s>]", "graphml"), "graphml:read"),
    _row("gml", _saying(r"(?im)^[ \t]*graph\s*\[", "["), "gml:read"),
    _row("matrix-market", _saying(r"(?i)\A\s*%%?MatrixMarket\s+matrix\s+coordinate"), "matrix_market:read"),
    _row("rocketfuel", _saying(r"(?m)^\d+ @\S+ .*\(\d+\).* -> ", "@"), "rocketfuel:read_map"),
    _row("rocketfuel-weights", _saying(r"\A\s*(\S+,\+[^\s,]+\d \S+\d [\d.]+\s*\n){2}"), "rocketfuel:read_weights"),
    _row("abilene", _saying(r"(?m)^router\s*\n#name\s", "router"), "abilene:read"),
    _row("abilene", _saying(r"link\(x\W+y\) link_index", "link_index"), "abilene:read"),
    _row("abilene", _saying(r"\*\W+([\w-]+) \d+ 1\W+\1\W+\* \d+ 2\b", "* "), "abilene:read"),
    _row("as-rel", recognise.looks_like_as_rel, "edges:read_as_rel"),
    _row("pages", _saying(r"\A\s*\d+[ \t]+\d+\s*\n(\d+[ \t]+\w+://.*\n){2}"), "pages:read_counted"),
    _row("marked-edges", _saying(r"(?m)(^e \d+ \d+ *\n){3}", "\ne "), "pages:read_marked"),
    _row("edges", recognise.is_snap, "edges:read"),
    _row("adjacency", adjacency.looks_like_adjacency, "adjacency:read"),
    _row("adjacency", adjacency.could_be_adjacency, "adjacency:refuse"),  # the name selects the row above
    _row("edges", recognise.looks_like_edges, "edges:read"),
    _row("node-names", _holds_names, "node_table:read", "node-names"),
)
