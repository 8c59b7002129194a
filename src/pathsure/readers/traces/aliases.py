"""Which interfaces belong to one router."""

import re
from collections.abc import Iterable

from pathsure.data.addresses import canonical
from pathsure.readers.source import Source


def read(source: Source) -> list[list[str]]:
    """One router a line, as in ``node N1: a b c`` (CAIDA's ITDK) or ``a b c``, or pairs of address and router."""
    lines = (line.partition("#")[0].strip() for line in source.text().splitlines())
    barred = "|" in source.head
    groups = []
    for line in filter(None, lines):
        words = re.split(r"\s*\|\s*" if barred else r"[\s,;]+", re.sub(r"^(?:node\s+)?([^\s:]+):\s", r"\1 ", line))
        groups.append([word.strip("\"'") for word in words if word.strip("\"'")])
    if not any(len(group) > 1 for group in groups):
        raise source.error("lists no aliases: give each router's interfaces on one line")
    return groups


def routers_of(groups: Iterable[Iterable[str]]) -> dict[str, str]:
    """For each name, the first name of all the groups that it is joined to."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while (above := parent.setdefault(name, name)) != name:
            parent[name] = parent[above]
            name = parent[name]
        return name

    for group in groups:
        names = [canonical(str(name)) for name in group]
        for name in names:
            parent[root(name)] = root(names[0])
    return {name: root(name) for name in list(parent)}
