"""The values of the eager tier: real data, with a tangent for each derivative that needs one."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from plaingrad import ir
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import ArrayType, Const, Value
from plaingrad.user_code import user_position

NDArray = np.ndarray[Any, Any]
# A `Dual`, or else bare NumPy data, which nothing may write to. It spares us making a `Const`.
Datum: TypeAlias = Any
# What one sweep knows so far: a datum for each `Tangent`, and a buffer for each shadow. What is
# missing is zero.
Sweep: TypeAlias = dict[Any, Any]
Names: TypeAlias = Sequence[Any]  # of tangents and shadows

# Tells which of two levels or buffers is the older.
next_moment = itertools.count(1).__next__


class Step(Protocol):
    """One linear piece of a derivative."""

    def ends(self) -> tuple[Names, Names]:
        """What a push reads, and what it writes."""

    def push(self, sweep: Sweep) -> None: ...

    def pull(self, sweep: Sweep) -> None: ...


class Level:
    """One derivative that is being taken. Of those that meet in an operation, the youngest
    handles it, and the older ones differentiate what that one computes."""

    __slots__ = ("born", "has_rules", "is_over", "is_reverse_only", "reaches_outside", "steps")

    def __init__(self) -> None:
        self.born = next_moment()
        self.steps: list[Step] = []
        self.is_over = self.has_rules = self.is_reverse_only = False
        self.reaches_outside = False  # whether it has made the caller's own memory active


class Tangent(Value):
    """Names a tangent in the steps of a level. It has a value only in a sweep."""

    __slots__ = ("level",)
    block = node = facts = limits = None
    is_buffer = False

    def __init__(self, type: ArrayType, level: Level) -> None:
        self.dtype, self.shape = type
        self.type, self.level = type, level


class Dual(Value):
    """`primal` is the same value as the older levels see it."""

    __slots__ = ("data", "level", "primal", "tangent")
    block = node = facts = limits = None
    is_buffer = False

    def __init__(self, primal: Datum, tangent: Tangent) -> None:
        self.dtype, self.shape = tangent.dtype, tangent.shape
        self.type, self.level = tangent.type, tangent.level
        self.primal, self.tangent = primal, tangent
        self.data: Any = primal.data if type(primal) is Dual else primal


def to_value(datum: Datum) -> Value:
    if type(datum) is Dual:
        return datum
    if type(datum) is np.bool_:
        return ir.TRUE if datum else ir.FALSE
    return Const(datum)


def to_datum(value: Any) -> Datum:
    return value.data if type(value) is Const else value


def zeros(type: Any) -> Datum:
    return np.zeros(type.shape, type.dtype)[()]


def give(sweep: Sweep, tangent: Tangent, cotangent: Datum) -> None:
    so_far = sweep.get(tangent)
    sweep[tangent] = cotangent if so_far is None else so_far + cotangent


class EscapeError(NotDifferentiableError):
    """An active value was used after its level had ended."""


def escape_error() -> EscapeError:
    return EscapeError(
        "this value depends on what was differentiated, and is used after that derivative ended",
        "Return it from the function, with has_aux=True.",
        user_position(),
    )
