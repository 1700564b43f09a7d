"""Passes from IR to IR that keep the meaning."""

from collections.abc import Callable
from functools import partial

from plaingrad.ir import Function
from plaingrad.optimize.control import simplify_control
from plaingrad.optimize.copies import elide_copies
from plaingrad.optimize.dead_code import remove_dead_code
from plaingrad.optimize.forwarding import forward_stores
from plaingrad.optimize.lower import lower
from plaingrad.optimize.promote import promote
from plaingrad.optimize.scalarise import scalarise

__all__ = ["SIMPLIFY", "TIDY", "Pass", "lower", "remove_dead_code"]

Pass = Callable[[Function], Function]

# For IR with whole-array operations in it.
SIMPLIFY: tuple[Pass, ...] = (
    *(remove_dead_code, simplify_control, forward_stores, remove_dead_code),
    *(scalarise, promote, remove_dead_code, simplify_control, forward_stores, remove_dead_code),
    *(elide_copies, remove_dead_code),
)
# For IR that has been lowered to loops.
TIDY: tuple[Pass, ...] = (
    *(promote, partial(forward_stores, arrays=False), remove_dead_code),
    *(simplify_control, remove_dead_code),
)
