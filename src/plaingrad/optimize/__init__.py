"""Passes from IR to IR that keep the meaning."""

from functools import partial, reduce

from plaingrad.ir import Function
from plaingrad.optimize.contraction import contract
from plaingrad.optimize.control import simplify_control
from plaingrad.optimize.copies import elide_copies
from plaingrad.optimize.dead_code import remove_dead_code
from plaingrad.optimize.driver import Pass, run
from plaingrad.optimize.forwarding import forward_stores
from plaingrad.optimize.grid.spreading import spread
from plaingrad.optimize.lower import Target, lower
from plaingrad.optimize.promote import promote
from plaingrad.optimize.scalarise import scalarise
from plaingrad.optimize.siblings import merge_siblings
from plaingrad.optimize.sums import hold_sums
from plaingrad.optimize.threads import use_threads
from plaingrad.optimize.wavefronts import skew

__all__ = [
    "ARRANGE",
    "FOR_GRID",
    "FUSE",
    "SIMPLIFY",
    "TIDY",
    "Pass",
    "Target",
    "lower",
    "remove_dead_code",
    "run",
]

DEEPEST_NEST = 4


def _repeated(first: Pass, *others: Pass) -> Pass:
    """A pass that does one level of each nest, and those that clear up after it."""

    def run(function: Function) -> Function:
        for _ in range(DEEPEST_NEST):
            if (changed := first(function)) is function:
                break
            function = reduce(lambda so_far, each: each(so_far), others, changed)
        return function

    return run


# For IR with whole-array operations in it.
SIMPLIFY: tuple[Pass, ...] = (
    *(remove_dead_code, simplify_control, forward_stores, remove_dead_code),
    *(scalarise, promote, remove_dead_code, simplify_control, forward_stores, remove_dead_code),
    *(elide_copies, remove_dead_code),
)
_forward_scalars = partial(forward_stores, arrays=False)
FUSE: tuple[Pass, ...] = (
    _repeated(merge_siblings, _forward_scalars, remove_dead_code),
    _repeated(contract, promote, remove_dead_code),
)
# For IR that has been lowered to loops, on a CPU and on a grid of threads.
ARRANGE: tuple[Pass, ...] = (*FUSE, skew, use_threads)
FOR_GRID: tuple[Pass, ...] = (_forward_scalars, remove_dead_code, spread, remove_dead_code)
# For IR in which all numbers are real.
TIDY: tuple[Pass, ...] = (
    *(remove_dead_code, hold_sums, promote, _forward_scalars, remove_dead_code),
    *(simplify_control, remove_dead_code),
)
