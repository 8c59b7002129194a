from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import CLUSTER, LIMITS, WINDOW, Confidence, Files, InputFormat
from pathsure.cli.parameters import Argument, Group, Option

app = Group()

Scope = Annotated[
    Literal["both", "period", "long-run"],
    Option(help="Judge the time measured, the long run, or both: fail on the first, pass only on both."),
]


@command(app, example="pathsure check ping.log --max-loss 1% --max-delay p95=80ms", options=LIMITS | WINDOW | CLUSTER)
def check(
    files: Files, scope: Scope = "both", confidence: Confidence = 0.95, input_format: InputFormat = None, **options: Any
) -> "pathsure.Result":
    """Check paths against an SLA. Exit status: 0 pass, 1 undecided, 2 fail, 3 error."""
    return pathsure.check(files, scope=scope, confidence=confidence, input_format=input_format, **options)


@command(app, example="pathsure compare before.log after.log", options=WINDOW)
def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help="A file or folder from before the change.")],
    after: Annotated[str | None, Argument(metavar="AFTER", help="One from after it.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Split one input at this time instead.")] = None,
    confidence: Confidence = 0.95,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Say whether a change made loss and delay better or worse."""
    return pathsure.compare(before, after, at=at, confidence=confidence, input_format=input_format, **options)
