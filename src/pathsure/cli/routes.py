from typing import Annotated, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import Files, InputFormat, Seed
from pathsure.cli.parameters import Argument, Group, Option

app = Group("Which of today's best paths will still be best, from snapshots of a network.")

Series = Annotated[
    list[str],
    Argument(
        metavar="SNAPSHOT...",
        help="Files of links or of traces, or a folder; sorted by the date or number in their names.",
    ),
]
PathsFile = Annotated[str | None, Option(metavar="FILE", help="One path a line, from source to target.")]
Horizon = Annotated[int, Option(help="How many snapshots ahead.")]
CleanNames = Annotated[bool, Option(help="First map garbled names to true ones.")]
KeepOrder = Annotated[bool, Option(help="Take the snapshots in the order given.")]
Undirected = Annotated[bool, Option(help="Every link works both ways.")]


@command(app, example="pathsure routes forecast snapshots/ --paths paths.txt --horizon 5")
def forecast(
    snapshots: Series,
    paths: PathsFile = None,
    horizon: Horizon = 5,
    clean_names: CleanNames = False,
    method: Annotated[Literal["auto", "recipe"], Option(help="recipe is a simpler reference method.")] = "auto",
    keep_order: KeepOrder = False,
    undirected: Undirected = False,
    seed: Seed = 0,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """How likely each path is to be optimal (for traces, in use) at each of the next steps, and why."""
    return pathsure.routes.forecast(**locals())


@command(app, example="pathsure routes backtest snapshots/ --paths paths.txt --out backtest.html")
def backtest(
    snapshots: Series,
    paths: PathsFile = None,
    horizon: Horizon = 5,
    origins: Annotated[int, Option(help="How many earlier moments to forecast from.")] = 5,
    clean_names: CleanNames = False,
    keep_order: KeepOrder = False,
    undirected: Undirected = False,
    seed: Seed = 0,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """Score forecasts made from earlier snapshots on the later ones, beside three simpler methods."""
    return pathsure.routes.backtest(**locals())


@command(app, example="pathsure routes clean snapshots/ --write cleaned/")
def clean(
    snapshots: Files,
    paths: PathsFile = None,
    write: Annotated[str | None, Option(metavar="FOLDER", help="Write copies with true names here.")] = None,
    undirected: Undirected = False,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """Map names with a word dropped, repeated or shuffled to true ones, and list what stays ambiguous."""
    return pathsure.routes.clean(**locals())


@command(app, example="pathsure routes churn snapshots/")
def churn(
    snapshots: Series,
    clean_names: CleanNames = False,
    keep_order: KeepOrder = False,
    undirected: Undirected = False,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """The links that come and go at each snapshot, and the core that stays."""
    return pathsure.routes.churn(**locals())
