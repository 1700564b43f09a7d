"""What a solver of ours can learn of the user's function besides its value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.ir import ArrayType
from plaingrad.library.derivatives import Body, Values, differentiator
from plaingrad.library.jacobians import blocks
from plaingrad.library.registry import Replacement
from plaingrad.library.tracers import Array
from plaingrad.library.values import is_weak, new_array, result, scalar, value_of


def _value_and_jacobian(function: Any, x: Any, *args: Any) -> tuple[Any, Any]:
    tier, given = differentiator(), value_of(x)

    def body(inputs: Values) -> Values:
        own = new_array(inputs[0]) if isinstance(x, Array) else scalar(inputs[0], weak=True)
        return [value_of(tier.invoke(function, [own, *args], {}))]

    (value,), linear = tier.linearise(body, [given])
    inputs, results = ([ArrayType(each.dtype, each.shape)] for each in (given, value))
    return result(value), result(blocks(linear, inputs, results, "auto")[0][0])


def on_values(function: Any, like: Sequence[Any]) -> Body:
    """`function` as one of IR values. `like` shows which arguments are Python's own numbers."""

    def body(inputs: Values) -> Values:
        pairs = zip(inputs, like, strict=True)
        own = [new_array(x) if x.shape else scalar(x, weak=is_weak(y)) for x, y in pairs]
        return [value_of(differentiator().invoke(function, own, {}))]

    return body


def _shaken(function: Any, x: Any, disturbance: Any, *held: Any) -> tuple[Any, Any]:
    body, inputs = on_values(function, [x, *held]), list(map(value_of, [x, *held]))
    found, tangent = differentiator().shake(body, inputs, value_of(disturbance))
    return result(found), result(ops.where(ops.absolute(tangent) < math.inf, tangent, 0))


def _watched(function: Any, *args: Any, asked: Any) -> tuple[Any, ...]:
    body, inputs = on_values(function, args), list(map(value_of, args))
    return tuple(map(result, differentiator().watch(body, inputs, value_of(asked, ir.INT64))))


def _constant(x: Any) -> Any:
    value = value_of(x)
    return result(ops.stop_gradient(value) if ir.is_inexact(value.dtype) else value)


# For staged library code: `function(x, *args)` and its Jacobian, where both x and the result are
# one real number or array.
value_and_jacobian = Replacement("value_and_jacobian", _value_and_jacobian)
# `function(x, *held)`, and how it moves if x has that disturbance and all that it closes over and
# that is being differentiated has one too. A solver holds both to its tolerance.
shaken = Replacement("shaken", _shaken)
# `function(*args)`, and what `Differentiator.watch` tells of it.
watched = Replacement("watched", _watched)
stop_gradient = Replacement("stop_gradient", _constant)
