from typing import Any

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import CLUSTER, LIMITS, WINDOW, Confidence, Files, InputFormat, Seed, Undirected
from pathsure.cli.parameters import Group

app = Group()


@command(app, example="pathsure report ping.log traces/ --out report.html", options=LIMITS | WINDOW | CLUSTER)
def report(
    files: Files,
    undirected: Undirected = False,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Say what any mix of measurement files shows, in the terminal or as one HTML page."""
    return pathsure.report(
        files, undirected=undirected, confidence=confidence, seed=seed, input_format=input_format, **options
    )
