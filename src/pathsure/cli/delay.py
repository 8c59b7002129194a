from typing import Any

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import CLUSTER, WINDOW, Confidence, Files, InputFormat
from pathsure.cli.parameters import Group

app = Group()


@command(app, example="pathsure delay ping.log --per day", options=WINDOW | CLUSTER)
def delay(
    files: Files, confidence: Confidence = 0.95, input_format: InputFormat = None, **options: Any
) -> "pathsure.Result":
    """Mean, median, p95, p99 and jitter with honest intervals, and when the delay changed level."""
    return pathsure.delay(files, confidence=confidence, input_format=input_format, **options)
