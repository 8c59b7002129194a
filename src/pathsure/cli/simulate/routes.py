from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure simulate snapshots --nodes 2000 --steps 15 --out series/")
def snapshots(
    out: Annotated[str, Option(metavar="FOLDER", help="A new folder for the snapshots, paths.txt and truth.json.")],
    nodes: Annotated[int, Option(help="How many nodes.")] = 500,
    steps: Annotated[int, Option(help="How many snapshots to write.")] = 12,
    paths: Annotated[int, Option(help="How many paths, each optimal in one of the snapshots.")] = 1000,
    horizon: Annotated[int, Option(help="How many later steps truth.json covers.")] = 5,
    churn: Annotated[float, Option(help="The mean chance that a link goes in one step.")] = 0.04,
    garble: Annotated[float, Option(help="The share of mentions with a word dropped, repeated or shuffled.")] = 0.5,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Snapshots of a changing network with garbled names, and which paths are optimal afterwards."""
    return pathsure.simulate.snapshots(**locals())
