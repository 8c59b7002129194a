from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure simulate peers --peers 4500 --out net.tsv")
def peers(
    out: DataOut,
    peers: Annotated[int, Option(help="How many peers.")] = 1000,
    groups: Annotated[int, Option(help="How many interest groups.")] = 20,
    artists: Annotated[int, Option(help="How many artists, shared evenly among the groups.")] = 4000,
    files: Annotated[float, Option(help="The mean size of a library.")] = 40,
    queries: Annotated[float, Option(help="The mean number of a peer's queries, over one day.")] = 8,
    zipf: Annotated[float, Option(help="The exponent of popularity by rank.")] = 1.0,
    loyalty: Annotated[float, Option(help="The chance that a pick comes from the peer's own group.")] = 0.8,
    labelled: Annotated[int | None, Option(help="How many peers one node has labelled. Default: 100.")] = None,
    queries_out: Annotated[str | None, Option(metavar="FILE", help="Default: beside --out, as NAME-queries.")] = None,
    labels_out: Annotated[str | None, Option(metavar="FILE", help="Default: beside --out, as NAME-labels.")] = None,
    seed: Seed = 0,
) -> "pathsure.Result":
    """A file-sharing overlay: each peer's files, its timed queries, and one node's labels."""
    return pathsure.simulate.peers(**locals())
