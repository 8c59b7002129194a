from collections.abc import Mapping, Sized
from numbers import Real
from typing import Any

from pathsure.processes.simulation import Simulation
from pathsure.show.view import Facts, View, describe
from pathsure.show.words import number, plural


@describe.register
def _simulation(simulation: Simulation) -> View:
    where = f" and wrote {simulation.out}" if simulation.out else ""
    truth = {name.replace("_", " "): _spell(value) for name, value in simulation.truth.items()}
    return View("Simulation", f"Simulated the {simulation.model} model{where}.", [Facts(truth, "True values")])


def _spell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return number(float(value), 6)
    if isinstance(value, Mapping | Sized) and not isinstance(value, str):
        return f"{plural(len(value), 'item')}; --format json gives them"
    return "none" if value is None else str(value)
