"""The last step of every simulation."""

import os
from collections.abc import Callable, Mapping
from typing import IO, Any

from pathsure.output import whole_file
from pathsure.processes.simulation import Simulation
from pathsure.readers.source import Location


def deliver(
    model: str, truth: Mapping[str, Any], data: Any, out: Location | None, write: Callable[[IO[bytes]], object]
) -> Simulation:
    """Call `write` on `out`, if that is given, and return the truth with the data."""
    if out is not None:
        with whole_file(out) as stream:
            write(stream)
    return Simulation(model=model, truth=truth, data=data, out=None if out is None else os.fspath(out))
