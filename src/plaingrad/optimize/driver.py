"""Runs passes in turn."""

from __future__ import annotations

from collections.abc import Callable

from plaingrad import limits
from plaingrad.ir import Function
from plaingrad.optimize.dead_code import remove_dead_code

Pass = Callable[[Function], Function]
# Each is shown the result of every pass that may have changed something. Tests add the verifier.
OBSERVERS: list[Callable[[Pass, Function], object]] = []


def run(function: Function, *passes: Pass, is_lowered: bool = False) -> Function:
    """A pass with nothing to do gives back its argument, and so does the pruning of dead code.
    Neither gives the other passes a reason to run again."""
    done: set[Pass] = set()
    for each in passes:
        if each not in done:
            before, function = function, each(function)
            done = {each, *done} if function is before else {each}
            if function is not before:
                limits.require_small(function, is_lowered)
            if function is not before or each is remove_dead_code:
                for observe in OBSERVERS:
                    observe(each, function)
    return function
