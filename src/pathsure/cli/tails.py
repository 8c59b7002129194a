from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import Confidence, Files, InputFormat, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure tails flows.csv --column bytes")
def tails(
    files: Files,
    column: Annotated[str | None, Option(metavar="NAME", help="The column of values, by name or number.")] = None,
    counts: Annotated[str | None, Option(metavar="NAME", help="The column of counts, in a histogram.")] = None,
    discrete: Annotated[
        bool | None, Option("--discrete/--continuous", help="The law to fit. Default: chosen from the values.")
    ] = None,
    xmin: Annotated[float | None, Option(help="Start the tail here, and do not search for its start.")] = None,
    alpha: Annotated[float | None, Option(help="A claimed exponent of the density, to check.")] = None,
    resamples: Annotated[
        int | None, Option(help="For the p-value and intervals; 0 for none. Default: 1000, fewer for vast samples.")
    ] = None,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    input_format: InputFormat = None,
) -> "pathsure.Result":
    """Say whether values, a histogram or the words of a text follow a power law."""
    return pathsure.tails(
        files,
        column=column,
        counts=counts,
        discrete=discrete,
        xmin=xmin,
        alpha=alpha,
        resamples=resamples,
        confidence=confidence,
        seed=seed,
        input_format=input_format,
    )
