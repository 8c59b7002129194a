"""Adjacency lists: on each line a node, perhaps a colon, and the nodes that it links to."""

import re
from typing import NoReturn

from pathsure.data.graph import Graph
from pathsure.readers.graphs.form import SAMPLE_ROWS, find_separator, is_comment, split
from pathsure.readers.source import Source


def read(source: Source) -> Graph:
    lines = [line for line in source.text().split("\n") if not is_comment(line)]
    if not lines:
        raise source.error("holds no nodes")
    lists = [re.sub(r"^\s*[^\s:]+ ?:(\s|$)", "", line) for line in lines[:SAMPLE_ROWS]]
    separator = find_separator(sorted(lists, key=len)[-3:])
    sources, targets, nodes = [], [], []
    for line in lines:
        cells = split(re.sub(r"^(\s*[^\s:]+) ?:(\s|$)", rf"\1{separator}", line), separator)
        node, *neighbours = [cell for cell in cells if cell] or [""]
        sources += [node] * len(neighbours)
        targets += neighbours
        nodes.append(node)
    return Graph.from_names(sources, targets, nodes)


def refuse(source: Source) -> NoReturn:
    raise source.error(
        "could be an adjacency list, since each row begins with a new node and its other cells could be nodes too;"
        " say what it is with --input-format adjacency, edges (a third cell is a weight) or paths"
    )
