from typing import Annotated, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure simulate queue --load 0.7 --out queue.csv")
def queue(
    out: DataOut,
    load: Annotated[float, Option(help="The share of time that the link is busy, under 1.")] = 0.7,
    service: Annotated[str, Option(metavar="TIME", help="The mean time to send one packet.")] = "10ms",
    base_delay: Annotated[str, Option(metavar="TIME", help="The delay when the queue is empty.")] = "20ms",
    probes: Annotated[int, Option(min=1, help="How many probes.")] = 10_000,
    rate: Annotated[float, Option(help="Probes a second.")] = 10.0,
    schedule: Annotated[Literal["poisson", "periodic", "trains"], Option(help="When probes are sent.")] = "poisson",
    seed: Seed = 0,
) -> "pathsure.Result":
    """Delays behind an M/M/1 queue."""
    return pathsure.simulate.queue(
        load=load,
        service=service,
        base_delay=base_delay,
        probes=probes,
        rate=rate,
        schedule=schedule,
        seed=seed,
        out=out,
    )
