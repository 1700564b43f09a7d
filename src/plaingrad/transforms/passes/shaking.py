"""Tangents for what a block captures, so that a solver can see how its derivative will behave."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Function, Value
from plaingrad.library.derivatives import unevenness
from plaingrad.ops.nested import LINEARISE, PULL, PUSH, WITH_RULE
from plaingrad.transforms.passes.closures import Whole, holding


def possibly_active(function: Function, variables: Iterable[Value]) -> set[Value]:
    """For any derivative, in a function whose inner derivatives are not yet resolved."""
    seeds = list(variables)
    for node in function.body.walk():
        if node.op in (LINEARISE, PUSH, PULL, WITH_RULE):
            params = [x for block in node.blocks for x in block.params]
            seeds += [x for x in (*node.results, *params) if ir.is_inexact(x.dtype)]
    return active_values(function, seeds)


def shake(captured: Value, number: int, whole_of: Callable[[Value], Whole]) -> Value | None:
    """None for a buffer that cannot be copied, or that holds no floats."""
    if not captured.is_buffer:
        return unevenness(captured, number)
    try:
        contents, rest = whole_of(captured).read()
    except CannotCompileError:
        return None
    if not ir.is_inexact(contents.dtype):
        return None
    return holding([unevenness(contents, number), ops.zeros(rest.type)], captured.type).buffer
