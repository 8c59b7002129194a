from typing import Annotated, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import Confidence, Seed
from pathsure.cli.parameters import Argument, Group, Option

app = Group("Traffic between all pairs of nodes, from link loads or with gaps.")


@command(app, example="pathsure traffic estimate --routing routing.csv --loads loads.csv --out flows.csv")
def estimate(
    routing: Annotated[
        str, Option(metavar="MATRIX", help="A row for each link, and a column for each flow, source by source.")
    ],
    loads: Annotated[str, Option(metavar="MATRIX", help="A row for each time, and a column for each link.")],
    history: Annotated[
        str | None, Option(metavar="MATRIX", help="Flows measured at other times; cells may be empty.")
    ] = None,
    method: Annotated[
        Literal["auto", "gravity", "tomogravity"], Option(help="auto learns from the loads' changes and from history.")
    ] = "auto",
    confidence: Confidence = 0.95,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Estimate the flows between all pairs from link loads, and find the counters that are wrong."""
    return pathsure.traffic.estimate(**locals())


@command(app, example="pathsure traffic fill flows.csv --out filled.csv")
def fill(
    matrix: Annotated[str, Argument(metavar="MATRIX", help="A row for each time, and a column for each flow.")],
    seed: Seed = 0,
) -> "pathsure.Result":
    """Fill the empty or nan cells of a series of traffic matrices."""
    return pathsure.traffic.fill(**locals())
