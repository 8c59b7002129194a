from typing import Annotated, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()

ProbeCount = Annotated[int, Option(help="How many probes a path gets.")]
Rate = Annotated[float, Option(help="Probes a second.")]
Schedule = Annotated[
    Literal["poisson", "periodic", "trains"],
    Option(help="Random gaps, equal ones, or trains of 20 probes and a minute's pause."),
]


@command(app, example="pathsure simulate on-off --loss 1% --episode 500ms --out probes.csv")
def on_off(
    out: DataOut,
    loss: Annotated[str, Option(metavar="SHARE", help="The long-run loss rate.")] = "1%",
    episode: Annotated[str, Option(metavar="DURATION", help="The mean length of a loss episode.")] = "500ms",
    distribution: Annotated[
        Literal["exponential", "gamma", "lognormal", "pareto"], Option(help="Of the episodes' lengths.")
    ] = "exponential",
    shape: Annotated[float | None, Option(help="Gamma's shape, lognormal's σ, or Pareto's tail index.")] = None,
    clear_shape: Annotated[float, Option(help="The gamma shape of the clear periods.")] = 1.0,
    drop: Annotated[str | None, Option(metavar="SHARE", help="Of the probes in an episode. Default: all.")] = None,
    probes: ProbeCount = 10_000,
    rate: Rate = 10.0,
    schedule: Schedule = "poisson",
    paths: Annotated[int, Option(help="How many independent paths.")] = 1,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Probes on a path that alternates between clear periods and loss episodes."""
    return pathsure.simulate.on_off(**locals())
