"""Runs a compiled program on the IR interpreter, which notices what machine code hides: a read of
memory that was never set, and any access outside a buffer."""

import contextlib
import ctypes
from unittest import mock

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad import ir, ops
from plaingrad.analysis import likely_steps
from plaingrad.codegen.expand import expand
from plaingrad.eager import interpret
from plaingrad.interface import ArrayInput, ArrayResult, Built, NumberInput, NumberResult
from plaingrad.optimize import driver
from plaingrad.transforms.dispatch.transform import Transform
from plaingrad.transforms.gradient import Gradient
from plaingrad.transforms.passes import pipeline

MOST_STEPS = 30_000


@contextlib.contextmanager
def compilations():
    """Collects each program that is compiled, with its loops."""
    seen, to_loops = [], pipeline.to_loops

    def spying(owner):
        def program(*args):
            seen.append([original(*args)])
            return seen[-1][0]

        original = owner.program
        return mock.patch.object(owner, "program", program)

    def observe(each, function):
        if getattr(each, "func", None) is expand:
            driver.OBSERVERS.remove(observe)
        else:
            seen[-1][1:] = [function]

    def lower(*args, **kwargs):
        driver.OBSERVERS.append(observe)
        return to_loops(*args, **kwargs)

    with spying(Gradient), spying(Transform), mock.patch.object(pipeline, "to_loops", lower):
        yield seen


def _follow(source, args):
    return source.key if source.step == "constant" else args[source.key]


def _memory(array, args):
    """From its lowest byte. An array that overlaps it may use the same buffer."""
    ends = [byte_bounds(x)[1] for x in args if np.may_share_memory(x, array)]
    low = byte_bounds(array)[0]
    size = max(ends, default=low) - low
    return ops.Memory(np.frombuffer((ctypes.c_char * size).from_address(low), np.uint8))


def run_program(program, function, args):
    """`function` is that of `program` after any of the later passes. If its loops would take
    seconds, the program runs as it was before them, on whole arrays."""
    if sum(map(likely_steps, function.body.nodes)) > MOST_STEPS:
        function = program.function
    given, steps = {}, program.staged.interface.steps
    for step in steps:
        if isinstance(step, NumberInput):
            given[step.param] = _follow(step.source, args)
        elif isinstance(step, ArrayInput):
            array = _follow(step.source, args)
            given[step.buffer] = _memory(array, args)
            layout = zip((*step.shape, *step.strides), (*array.shape, *array.strides), strict=True)
            given |= {dim: actual for dim, actual in layout if isinstance(dim, ir.Value)}
    # The dense copy of a variable stands among the parameters, but is made inside.
    found = interpret(function, *map(given.get, program.staged.function.body.params))
    return _result(program.result, found, args)


def _result(plan, found, args):
    if isinstance(plan, Built):
        parts = [_result(part, found, args) for part in plan.parts]
        return plan.make(*parts) if plan.make else tuple(parts)
    if isinstance(plan, NumberResult):
        return found[plan.at]
    if isinstance(plan, ArrayResult):
        memory, offset, *layout = found[plan.at : plan.at + 2 + 2 * plan.ndim]
        return memory.view(offset, layout[: plan.ndim], layout[plan.ndim :], plan.dtype)
    return _follow(plan, args)
