"""What a tier offers so that a derivative can be taken inside a running function.

Every transform is written once, over these few calls, and so they nest alike on both tiers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.tracers import Array
from plaingrad.ops.consulting import Solver

Values = Sequence[Value]
Body = Callable[[Values], Values]


class Linear(Protocol):
    """The derivative of a function at one point. It may be applied any number of times, whatever
    has been written since. Each input and each result has a tangent of its own type, which is
    zero for an integer."""

    @property
    def is_reverse_only(self) -> bool:
        """Whether a rule with no `push` may lie on the way."""

    def push(self, tangents: Values) -> Values: ...

    def pull(self, cotangents: Values) -> Values: ...


class Rule(NamedTuple):
    """A derivative of the user's own. Its parts run as if the innermost derivative were not
    being taken, so that the others see through them."""

    name: str
    forward: Callable[[Values], tuple[Values, Values]]  # from inputs to results and residuals
    push: Callable[[Values, Values], Values] | None  # from residuals and tangents
    pull: Callable[[Values, Values], Values]  # from residuals and cotangents


class Differentiator(Protocol):
    @property
    def depth(self) -> int:
        """How many derivatives are being taken around this point."""

    def invoke(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call a function of the user's."""

    def invoke_opaque(self, function: Any, args: Sequence[Any], name: str) -> Any:
        """The same for a part of the rule `name`, which may be a black box."""

    def linearise(self, body: Callable[[Values], Values], inputs: Values) -> tuple[Values, Linear]:
        """`body(inputs)`, and its derivative. What it changes of older memory and objects is
        undone when it ends."""

    def shake(self, body: Body, inputs: Values, disturbance: Value) -> tuple[Value, Value]:
        """The one result of `body(inputs)`, and a constant: its tangent along some direction in
        which all that is being differentiated moves, also what the body closes over.
        `disturbance` is that tangent of the first input. Changes are undone as by `linearise`."""

    def watch(self, body: Body, inputs: Values, asked: Value) -> Values:
        """Four constants: the one result of `body(inputs)`; the mark and level of a `Tally` of
        its decisions on what is being differentiated; and False if it can take none. The first
        input counts as active if the body closes over anything that is, and the others do not.
        Changes are undone as by `linearise`."""

    def consult(
        self,
        solver: Solver,
        arguments: Values,
        callbacks: Sequence[tuple[Body, Values]],
        dtypes: Sequence[ir.DType],
    ) -> Values:
        """The arrays that plain Python makes, as constant vectors. Each callback comes with
        values like its inputs, and has one result. What it changes may be undone at the end."""

    def note_variable(self, own: Array, source: Array) -> None:
        """Inside such a body, `own` is a copy that stands for `source`. It is an error if a write
        could tell the two apart."""

    def level_of(self, inputs: Values) -> int:
        """The innermost derivative that may depend on these, counted from the outside, or 0."""

    def foresee(self, name: str, holds: Value) -> bool:
        """For a type that depends on values: whether code may be made for the case that `holds`.
        Once that has failed, compiled code is made for the other case alone."""

    def apply_rule(self, rule: Rule, inputs: Values) -> Values:
        """The results of `rule.forward`, with the rule as their derivative."""


def unevenness(x: Value, number: int) -> Value:
    """A tangent for `shake`: about as large as x, or as 1, and unlike that of another number.
    It zigzags, so that as a table it has a kink at every entry."""
    place: Value = ir.const(number, ir.FLOAT64)
    for axis in range(len(x.shape)):
        place = place + ops.convert(ops.positions(x.shape, axis), dtype=ir.FLOAT64) * (2 * axis + 1)
    weight = 1 + 0.35 * ops.cos(math.pi * place) + 0.2 * ops.cos(2.4 * place)
    size = ops.convert(ops.absolute(ops.stop_gradient(x)), dtype=ir.FLOAT64)
    size = ops.where((size > 1) & (size < math.inf), size, 1.0)
    return ops.convert(size * weight, dtype=x.dtype)


# None in plain Python.
DIFFERENTIATOR: ContextVar[Differentiator | None] = ContextVar("differentiator", default=None)


def differentiator() -> Differentiator:
    found = DIFFERENTIATOR.get()
    assert found is not None
    return found
