"""python -m benchmarks [AREA...]"""

import tempfile
from pathlib import Path

from tools.tables import run_areas


def measure(area):
    with tempfile.TemporaryDirectory(prefix="pathsure-bench-") as scratch:
        yield from area.rows(Path(scratch))


run_areas("benchmarks", measure, by_hand={"crawl"})
