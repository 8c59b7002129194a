from typing import Annotated, Any

import pathsure
from pathsure.cli.bursts import Gamma, Period, Scale
from pathsure.cli.command import command
from pathsure.cli.options import DATES, Confidence, Files, InputFormat, Seed
from pathsure.cli.parameters import Group, Option

app = Group()


@command(app, example="pathsure graph bursts snapshots/", options=DATES)
def bursts(
    files: Files,
    undirected: Annotated[bool, Option(help="Ignore the direction of links.")] = False,
    scale: Scale = 2.0,
    gamma: Gamma = 1.0,
    levels: Annotated[int, Option(help="The most levels of burst; 1 means two states.")] = 1,
    per: Period = None,
    shuffles: Annotated[int | None, Option(help="Time-shuffled copies. Default: 199, fewer for large graphs.")] = None,
    keep_order: Annotated[bool, Option(help="Take snapshots in the order given.")] = False,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    input_format: InputFormat = None,
    **dates: Any,
) -> "pathsure.Result":
    """How a graph of timed links, or a series of snapshots, grew, and when its communities burst."""
    return pathsure.graph.bursts(
        files,
        undirected=undirected,
        scale=scale,
        gamma=gamma,
        levels=levels,
        per=per,
        shuffles=shuffles,
        keep_order=keep_order,
        confidence=confidence,
        seed=seed,
        input_format=input_format,
        **dates,
    )
