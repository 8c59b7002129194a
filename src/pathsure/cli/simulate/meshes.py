from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.mesh import NETWORK, flat
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure simulate mesh --nodes 12 --topology-out backbone.gml --out mesh.csv", options=NETWORK)
def mesh(
    out: DataOut,
    nodes: Annotated[
        int | None, Option(help="Without --topology or --routes, make a backbone of so many. Default: 12.")
    ] = None,
    topology_out: Annotated[str | None, Option(metavar="FILE", help="Write that backbone here, as GML.")] = None,
    times: Annotated[int, Option(help="How many rounds of measurements.")] = 288,
    step: Annotated[str, Option(metavar="DURATION", help="The time between rounds.")] = "5min",
    quantity: Annotated[Literal["delay_ms", "rtt_ms", "loss"], Option(help="What is measured.")] = "delay_ms",
    paths: Annotated[int | None, Option(help="Measure only the best N paths. Default: all.")] = None,
    history_times: Annotated[int, Option(help="How many earlier rounds of all paths.")] = 0,
    history_out: Annotated[str | None, Option(metavar="FILE", help="Write those here.")] = None,
    noise: Annotated[str, Option(metavar="SIZE", help="Standard deviation of one measurement, such as 0.2ms.")] = "0",
    missing: Annotated[str, Option(metavar="SHARE", help="The share of measurements that are left out.")] = "0",
    correlation: Annotated[float, Option(help="Of a link's queue from one round to the next.")] = 0.8,
    spikes: Annotated[int, Option(help="How many spikes, each on one link for one round.")] = 3,
    seed: Seed = 0,
    **options: Any,
) -> "pathsure.Result":
    """Delay or loss on the paths of a network whose links are known."""
    return pathsure.simulate.mesh(**flat(locals()))
