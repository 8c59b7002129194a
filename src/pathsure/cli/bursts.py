from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DATES, Files, InputFormat
from pathsure.cli.parameters import Group, Option

app = Group()

Scale = Annotated[float, Option(help="How many times faster each level is than the one below.")]
Gamma = Annotated[float, Option(help="The cost of a step up, in units of ln n. Higher gives fewer bursts.")]
Period = Annotated[
    Literal["year", "quarter", "month", "week", "day", "hour", "minute", "second"] | None,
    Option(help="The batches that time is cut into. Default: the longest that give a few dozen."),
]


@command(app, example="pathsure bursts alerts.csv --column time", options=DATES)
def bursts(
    files: Files,
    column: Annotated[str | None, Option(metavar="NAME", help="The column of times, by name or number.")] = None,
    hits: Annotated[str | None, Option(metavar="NAME", help="The column that counts each batch's events.")] = None,
    totals: Annotated[str | None, Option(metavar="NAME", help="The column of totals that the hits are out of.")] = None,
    texts: Annotated[str | None, Option(metavar="NAME", help="The column of text whose terms are wanted.")] = None,
    scale: Scale = 2.0,
    gamma: Gamma = 1.0,
    levels: Annotated[
        int | None, Option(help="The most levels; 1 means two states. Default: no limit for event times, else 1.")
    ] = None,
    per: Period = None,
    resolution: Annotated[
        str | None,
        Option(metavar="DURATION", help="The tick that equal times are spread over. Default: from the data."),
    ] = None,
    input_format: InputFormat = None,
    **dates: Any,
) -> "pathsure.Result":
    """Find when events, a share of hits, or the terms of dated text ran above their usual rate."""
    return pathsure.bursts(
        files,
        column=column,
        hits=hits,
        totals=totals,
        texts=texts,
        scale=scale,
        gamma=gamma,
        levels=levels,
        per=per,
        resolution=resolution,
        input_format=input_format,
        **dates,
    )
