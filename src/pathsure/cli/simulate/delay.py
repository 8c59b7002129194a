from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option
from pathsure.cli.simulate.loss import ProbeCount, Rate, Schedule

app = Group()


@command(app, example="pathsure simulate queue --load 0.7 --out queue.csv")
def queue(
    out: DataOut,
    load: Annotated[float, Option(help="The share of time that the link is busy, under 1.")] = 0.7,
    service: Annotated[str, Option(metavar="DURATION", help="The mean time to send one packet.")] = "10ms",
    base_delay: Annotated[str, Option(metavar="DURATION", help="The delay when the queue is empty.")] = "20ms",
    probes: ProbeCount = 10_000,
    rate: Rate = 10.0,
    schedule: Schedule = "poisson",
    seed: Seed = 0,
) -> "pathsure.Result":
    """Delays behind an M/M/1 queue."""
    return pathsure.simulate.queue(**locals())
