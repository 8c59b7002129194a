from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import WINDOW, Confidence, Files, InputFormat, Seed
from pathsure.cli.parameters import Group, Option

app = Group()

SourceFrom = Annotated[
    str | None,
    Option(metavar="REGEX", help="Finds the source in the name of a file that names none. Default: by first hops."),
]


@command(app, example="pathsure census traces/ --more-sources 5", options=WINDOW)
def census(
    files: Files,
    method: Annotated[Literal["leave-one-out", "resampling"], Option(help="How to estimate nodes.")] = "leave-one-out",
    more_sources: Annotated[int | None, Option(metavar="N", help="Forecast what N more sources would see.")] = None,
    more_targets: Annotated[int | None, Option(metavar="N", help="Forecast what N more targets would show.")] = None,
    aliases: Annotated[str | None, Option(metavar="FILE", help="Each router's interfaces, on one line.")] = None,
    source_from: SourceFrom = None,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Estimate how much of the network traceroutes or BGP paths saw, and what more measuring would add."""
    return pathsure.census(
        files,
        method=method,
        more_sources=more_sources,
        more_targets=more_targets,
        aliases=aliases,
        source_from=source_from,
        confidence=confidence,
        seed=seed,
        input_format=input_format,
        **options,
    )


@command(app, example="pathsure hops mtr.txt", options=WINDOW)
def hops(
    files: Files,
    source_from: SourceFrom = None,
    confidence: Confidence = 0.95,
    input_format: InputFormat = None,
    **options: Any,
) -> "pathsure.Result":
    """Find the hop where loss begins, the routers that only limit their replies, and the changes of route."""
    return pathsure.hops(files, source_from=source_from, confidence=confidence, input_format=input_format, **options)
