"""How the results of subjects/structure read. Each has a module here, named like its own."""

from importlib import import_module

from pathsure.show.view import View, describe
from pathsure.subjects.structure import GraphResult


@describe.register
def _first_of_its_kind(result: GraphResult) -> View:
    # Loading only the view that is needed spares a bow-tie the libraries of the other analyses.
    import_module(f"{__name__}.{type(result).__module__.rpartition('.')[2]}")
    return describe(result)
