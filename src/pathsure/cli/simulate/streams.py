from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure simulate bursts --bursts 3 --out times.txt")
def bursts(
    out: DataOut,
    events: Annotated[int, Option(help="How many events.")] = 5000,
    bursts: Annotated[int, Option(help="How many bursts.")] = 3,
    length: Annotated[int, Option(help="The events in each burst.")] = 100,
    ratio: Annotated[float, Option(help="The rate in a burst over the rate outside.")] = 4.0,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Event times with bursts in known places."""
    return pathsure.simulate.bursts(**locals())


@command(app, example="pathsure simulate growth --bursting 2 --out links.csv")
def growth(
    out: DataOut,
    groups: Annotated[int, Option(help="How many communities.")] = 10,
    size: Annotated[int, Option(help="The nodes in each.")] = 40,
    links: Annotated[int, Option(help="How many timed links.")] = 5000,
    bursting: Annotated[int, Option(help="How many of the communities have a burst.")] = 2,
    seed: Seed = 0,
) -> "pathsure.Result":
    """A year of timed links, with bursts in known communities."""
    return pathsure.simulate.growth(**locals())
