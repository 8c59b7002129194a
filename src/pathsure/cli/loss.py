from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import CLUSTER, WINDOW, Confidence, Files, InputFormat, Seed
from pathsure.cli.parameters import Group, Option

app = Group()

Method = Annotated[
    Literal["auto", "sail", "empirical", "iid"],
    Option(help="How to allow for bursts: from the spectrum, a gamma model, the autocovariance, or not at all."),
]


@command(app, example="pathsure loss ping.log --per day", options=WINDOW | CLUSTER)
def loss(
    files: Files,
    method: Method = "auto",
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Estimate the loss rate, with an interval that allows for bursts."""
    return pathsure.loss(files, method=method, confidence=confidence, seed=seed, input_format=input_format, **options)


@command(app, example="pathsure plan ping.log --margin 0.1%", options=WINDOW)
def plan(
    files: Files,
    margin: Annotated[str, Option(metavar="SHARE", help="Half the width of the wanted interval, such as 0.1%.")],
    confidence: Confidence = 0.95,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Say how long to probe for a given margin on loss, and where faster probing stops helping."""
    return pathsure.plan(files, margin=margin, confidence=confidence, input_format=input_format, **options)
