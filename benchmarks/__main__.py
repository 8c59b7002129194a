"""python -m benchmarks [AREA...]"""

import compileall
import tempfile
from pathlib import Path

import pathsure
from tools.tables import run_areas


def measure(area):
    with tempfile.TemporaryDirectory(prefix="pathsure-bench-") as scratch:
        yield from area.rows(Path(scratch))


compileall.compile_dir(pathsure.__path__[0], quiet=1)  # as an install does, and did for the peers
run_areas("benchmarks", measure, by_hand={"crawl"})
