"""Derivatives that are taken inside a function, and rules of the user's own.

Staging leaves these nodes, which are resolved before any other pass sees them:

    point, *results = linearise[level](*inputs) { *params: yield ... }
    *tangents = push(point, *tangents)
    *cotangents = pull(point, *cotangents)
    *results = with_rule[level, name](*results, *inputs) { the pull } { the push, if any }

The derivatives around a node are numbered from the outside in, and those are the levels. A rule
becomes the primitives below, which the derivative of their level takes away.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import (
    ArrayType,
    Function,
    Op,
    Shape,
    Type,
    Value,
    as_shape,
    as_value,
    current,
    current_position,
)
from plaingrad.ir.control import Control
from plaingrad.ops.arrays import zeros
from plaingrad.ops.consulting import CONSULT
from plaingrad.ops.memory import read, store
from plaingrad.ops.primitive import Primitive, Tangent
from plaingrad.user_code import user_position

LINEARISE, PUSH, PULL = Control("linearise"), Control("push"), Control("pull")
WITH_RULE = Control("with_rule")

Sweep = Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]]


@dataclass(eq=False)
class OwnRule:
    """`push` and `pull` take the values that they captured, and then tangents or cotangents."""

    name: str
    results: list[tuple[Any, int]]  # the dtype and rank of each
    inputs: int
    push: Sweep
    pull: Sweep


def written_argument_error(name: str) -> NotDifferentiableError:
    return NotDifferentiableError(
        f"`{name}` has a derivative of its own, and writes to an argument",
        "Work on a copy, and return it.",
    )


def closure_error(name: str) -> NotDifferentiableError:
    return NotDifferentiableError(
        f"{name} has a rule of its own, but uses a differentiated value that is not among its "
        "arguments",
        "Pass that value as an argument, or pass it through plaingrad.stop_gradient.",
    )


def forward_mode_error(name: str) -> NotDifferentiableError:
    return NotDifferentiableError(
        f"forward mode cannot pass through {name}, whose custom_vjp gives only a way back",
        "Define its rule with plaingrad.custom_jvp, which serves both modes, or use reverse mode: "
        'grad, vjp, or jacobian with direction="reverse".',
        current_position() or user_position(),
    )


class Detach(Primitive):
    """`detach[level](x)` is x, as a constant to the derivative of that level."""

    pure = is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [operands[0].type]


class Attach(Primitive):
    """`attach[level, rule](*results, *inputs, *captured)` gives the results their tangents."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [result.type for result in operands[: len(attrs["rule"].results)]]

    def tangents(
        self,
        outs: Sequence[Value],
        operands: Sequence[Value],
        tangents: Sequence[Tangent],
        **attrs: Any,
    ) -> Sequence[Tangent]:
        rule = attrs["rule"]
        start, end = len(outs), len(outs) + rule.inputs
        if any(x is not None for x in (*tangents[:start], *tangents[end:])):
            raise closure_error(rule.name)
        pairs = zip(operands[start:end], tangents[start:end], strict=True)
        moving = [zeros(x.type) if tangent is None else tangent for x, tangent in pairs]
        dims = [as_value(dim) for out in outs for dim in out.shape]
        found = current().emit(BY_RULE, [*moving, *dims, *operands[end:]], {"rule": rule})
        return [x if x.dtype.kind in "fc" else None for x in found]


class ByRule(Primitive):
    """`by_rule[rule](*tangents, *lengths, *captured)` is the linear map that a rule defines."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        rule = attrs["rule"]
        lengths = iter(as_shape(operands[rule.inputs :]))
        return [
            ArrayType(dtype, tuple(next(lengths) for _ in range(n))) for dtype, n in rule.results
        ]

    def captured(self, operands: Sequence[Value], rule: OwnRule) -> Sequence[Value]:
        return operands[rule.inputs + sum(rank for _, rank in rule.results) :]

    def cotangents(self, seeds: Sequence[Value], *operands: Any, **attrs: Any) -> Sequence[Tangent]:
        rule: OwnRule = attrs["rule"]
        found = rule.pull(self.captured(operands, rule), seeds)
        return [with_lengths(x, given.shape) for x, given in zip(found, operands, strict=False)]


def with_lengths(value: Value, shape: Shape) -> Value:
    """A rule may compute a length again that its caller has from a tape, under another name."""
    return value if value.shape == shape else read(store(value)._replace(shape=shape))


class Checkpoint(Op):
    """`checkpoint[call]()` stands before and after what the way back is to run again."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return []


CHECKPOINT = Checkpoint("checkpoint")
DETACH, ATTACH, BY_RULE = Detach("detach"), Attach("attach"), ByRule("by_rule")


def attach(
    name: str,
    level: int,
    results: Sequence[Value],
    inputs: Sequence[Value],
    captured: Sequence[Value],
    push: Sweep,
    pull: Sweep,
) -> Sequence[Value]:
    """The results, with a rule for their derivative of that level."""
    rule = OwnRule(name, [(x.dtype, len(x.shape)) for x in results], len(inputs), push, pull)
    return current().emit(ATTACH, [*results, *inputs, *captured], {"level": level, "rule": rule})


def has_nested(function: Function) -> bool:
    return any(node.op in (LINEARISE, WITH_RULE, CONSULT) for node in function.body.walk())
