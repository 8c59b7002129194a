"""What `graph store` wrote."""

from pathsure.subjects.structure import GraphResult


class Stored(GraphResult):
    out: str
    version: int
    nodes: int
    links: int
    directed: bool
    bytes: int
