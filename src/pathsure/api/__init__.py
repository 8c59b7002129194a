"""The public functions: read or convert, then analyse."""

import lazy_loader

# The groups of commands, which the package offers as `pathsure.graph.bowtie` and so on.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, ["graph", "mesh", "peers", "routes", "simulate", "traffic"]
)
