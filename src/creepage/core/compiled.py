"""How every Numba kernel is compiled. Importing this module loads Numba."""

import sys
from functools import cache, partial

from numba import njit
from numba.core import event

kernel = partial(njit, cache=True, nogil=True, error_model="numpy")
"""Use as `@kernel()`, or with further options of `njit`."""


class _Notice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("creepage."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    print("Compiling for this processor; later runs start at once.", file=sys.stderr)


event.register("numba:compile", _Notice())
