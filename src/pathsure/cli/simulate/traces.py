from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, InputFormat, Seed
from pathsure.cli.parameters import Argument, Group, Option

app = Group()


@command(app, example="pathsure simulate campaign graph.txt --sources 10 --targets 5% --out paths.txt")
def campaign(
    out: DataOut,
    graph: Annotated[
        str | None, Argument(metavar="[GRAPH]", help="Any graph file. Default: 20,000 nodes, preferential attachment.")
    ] = None,
    sources: Annotated[str, Option(metavar="N", help="How many nodes send traces, or a share such as 1%.")] = "10",
    targets: Annotated[str, Option(metavar="N", help="How many nodes are aimed at, or a share.")] = "5%",
    silent: Annotated[str, Option(metavar="SHARE", help="The share of nodes that never answer on the way.")] = "0",
    edge_targets: Annotated[bool, Option(help="Aim only at the nodes of least degree.")] = False,
    seed: Seed = 0,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """Trace shortest paths from random sources to random targets of a graph, and write them as plain paths."""
    return pathsure.simulate.campaign(
        graph,
        sources=sources,
        targets=targets,
        silent=silent,
        edge_targets=edge_targets,
        seed=seed,
        input_format=input_format,
        out=out,
    )
