from pathsure.show.view import View, describe
from pathsure.show.words import number, plural
from pathsure.subjects.structure.stored import Stored


@describe.register
def _stored(result: Stored) -> View:
    held = f"{plural(result.nodes, 'node')} and {plural(result.links, 'link')}"
    return View("Stored graph", f"Stored {held} in {result.out} ({number(result.bytes / 2**20)} MiB).")
