"""What the compiler needs of the interpreter while it works."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from plaingrad import limits
from plaingrad.codegen.cpu.compiler import hold_during_forks
from plaingrad.user_code import user_position

OBJECTS_BETWEEN_COLLECTIONS = 200_000
# Threads would gain little by compiling at once, and a fork must find none in the midst of it.
# It is also held to import a package late: two threads that start in different places may deadlock.
COMPILING = threading.RLock()
hold_during_forks(COMPILING)


@contextmanager
def compiling() -> Iterator[None]:
    """Gives the compiler room on the stack, and refuses a program that needs still more."""
    try:
        with limits.STACK.deepened(), _rare_collections():
            yield
    except RecursionError:
        raise limits.too_deep(user_position()) from None


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Compiling makes objects by the million, and the collector would go over each many times."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
