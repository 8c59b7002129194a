"""The decorator for loops that do not vectorise. Importing this loads Numba, which takes about half a second."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from pathsure import progress

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the interpreter lock so that `in_threads` can use it."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, so that they vectorise. NaN and infinity keep their meaning."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function))


class _FirstCompilation(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            progress.say("Compiling for this machine. This happens once; later runs start quickly.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
