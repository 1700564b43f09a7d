"""`library.scipy.x` covers `scipy.x`, and `library.numpy.x` covers `numpy.x`.

Each is imported only once the module that it covers has been. Until then nobody can hold one of
the functions that it implements, so there is no list of them to keep.
"""

from __future__ import annotations

import importlib
import pkgutil
import sys
from functools import cache
from types import ModuleType

EXTENDED = "numpy", "scipy"


def covered() -> list[str]:
    return [
        f"{outer}.{module.name}"
        for outer in EXTENDED
        for module in pkgutil.iter_modules(_ours(outer).__path__)
    ]


def load_extensions() -> None:
    """A thread that finds another in the midst of an import waits for it, on Python's own lock."""
    waiting = _waiting()
    if not sys.modules.keys().isdisjoint(waiting):
        for name in sorted(sys.modules.keys() & waiting):
            _ours(name)
            waiting.discard(name)


@cache
def _waiting() -> set[str]:
    return set(covered())


def _ours(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")
