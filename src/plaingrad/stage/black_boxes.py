"""The parts of a custom rule that cannot be compiled. Compiled code calls them back.

Nothing says what such a function returns, so at first the call ends the run. What it returned is
noted, and the function is staged again. A result of another form later has the same effect.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.interface import AddressInput
from plaingrad.ir import ArrayType, Dim, Type, Value
from plaingrad.library.effects import logged, object_at
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import dtype_of, is_weak, python_type, value_of
from plaingrad.stage import flow
from plaingrad.stage.constants import is_constant
from plaingrad.stage.context import staging
from plaingrad.stage.natives import is_plain
from plaingrad.stage.packing import Kind, Packing
from plaingrad.stage.trees import Outline, take_apart

MOST_ANSWERS = 6


class Surprise(Exception):
    """A black box has shown what it returns, which the compiled code did not know."""


class BlackBox(ops.Foreign):
    """`black_box[run, forms](*operands, *lengths)` has a result for each (dtype, rank) form."""

    has_effects, is_repeatable = True, False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        lengths = iter(ir.as_shape(operands[attrs["run"].inputs :]))
        return [
            ArrayType(dtype, tuple(next(lengths) for _ in range(n))) for dtype, n in attrs["forms"]
        ]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return attrs["run"](*operands)

    def tangents(self, *args: Any, **attrs: Any) -> Sequence[ops.Tangent]:
        raise CannotCompileError(
            f"cannot compile a derivative of {attrs['run'].name}, which is a black box",
            "A rule that is differentiated again must be made of NumPy and other custom functions.",
        )


BLACK_BOX = BlackBox("black_box")


@dataclass
class _Answer:
    """What a black box returned, for arguments of these lengths."""

    given: list[int]
    outline: Outline
    kinds: list[Kind]
    lengths: list[int]


def _is_number(thing: Any) -> bool:
    kinds = (int, float, complex, np.number, np.bool_)
    return isinstance(thing, kinds) or (type(thing) is np.ndarray and thing.dtype in ir.DTYPES)


def _kind_of(leaf: Any) -> Kind:
    if isinstance(leaf, np.ndarray):
        return Kind(Array, leaf.dtype, leaf.ndim)
    return Kind(Scalar, dtype_of(leaf), weak=is_weak(leaf))


def _skeleton(outline: Outline) -> Any:
    """Equal for outlines of the same structure and constants."""
    if not hasattr(outline, "parts"):
        return [x if is_plain(x) else type(x) for x in vars(outline).values()]
    return outline.kind, {key: _skeleton(part) for key, part in outline.parts.items()}  # type: ignore[attr-defined]


@dataclass
class _Call:
    """Makes the call at run time. It holds nothing of the staging that made it."""

    name: str
    outline: Outline  # of the function and its arguments
    revivers: list[Callable[[Any], Any]]
    answers: list[_Answer]
    expected: _Answer | None

    @property
    def inputs(self) -> int:
        return len(self.revivers)

    def __call__(self, *operands: Any) -> list[Any]:
        given = [revive(x) for revive, x in zip(self.revivers, operands, strict=False)]
        outline, leaves = take_apart(
            logged(self.name, lambda: self._call(given, operands)), _is_number
        )
        answer = _Answer(
            [length for x in operands[: self.inputs] for length in np.shape(x)],
            outline,
            list(map(_kind_of, leaves)),
            [length for leaf in leaves for length in np.shape(leaf)],
        )
        is_expected = self.expected and _are_alike(answer, self.expected)
        if not is_expected or answer.lengths != list(operands[self.inputs :]):
            self.answers.append(answer)
            raise Surprise
        return leaves

    def _call(self, given: list[Any], operands: Sequence[Any]) -> Any:
        function, args = self.outline.build(iter(given))
        found = function(*args)
        for revive, after, before in zip(self.revivers, given, operands, strict=False):
            if revive is np.array and after.tobytes() != before.tobytes():
                raise unsupported(f"{self.name}, a black box that writes to its argument")
        return found


def _are_alike(a: _Answer, b: _Answer) -> bool:
    return a.kinds == b.kinds and _skeleton(a.outline) == _skeleton(b.outline)


def _reviver(leaf: Any) -> Callable[[Any], Any]:
    if isinstance(leaf, Array):
        return np.array
    if isinstance(leaf, Scalar):
        return np.generic.item if leaf.weak else leaf.dtype.type
    return object_at


def _is_passed(thing: Any) -> bool:
    """Tracers are passed by value. The caller's objects are passed as they are, which is right
    because a function with a black box may not change them."""
    is_callers = id(thing) in staging().outside.origins and not isinstance(thing, tuple)
    return isinstance(thing, Array | Scalar) or (is_callers and not _is_within_variable(thing))


def _is_within_variable(thing: Any) -> bool:
    outside = staging().outside
    source = outside.origins[id(thing)].source
    return any(source in variable.ancestry() for variable in outside.variables)


def _operand(leaf: Any) -> Value:
    if isinstance(leaf, Array | Scalar):
        return value_of(leaf)
    outside = staging().outside
    address = outside.top.add_param(ir.INDEX)
    outside.interface.steps.append(AddressInput(outside.origins[id(leaf)].source, address))
    return address


def _require_constant(name: str, thing: Any) -> Any:
    if not (is_plain(thing) or is_constant(thing)):
        raise unsupported(
            f"{name}, a black box that needs a {python_type(thing).__name__} at run time",
            "Define it outside the function that calls it, and let it take and give numbers.",
        )
    return thing


def _lengths(answers: list[_Answer], given: list[Dim]) -> list[Dim]:
    """Each length of the last answer is one of the arguments' lengths, or else a constant."""
    alike = [answer for answer in answers if _are_alike(answer, answers[-1])]
    return [
        next((x for j, x in enumerate(given) if all(a.given[j] == a.lengths[k] for a in alike)), n)
        for k, n in enumerate(answers[-1].lengths)
    ]


def call_back(function: Any, args: Sequence[Any], name: str) -> Any:
    outline, leaves = take_apart((function, tuple(args)), _is_passed)
    outline.build(iter(leaves), lambda thing: _require_constant(name, thing))
    operands = list(map(_operand, leaves))
    site = (
        name,
        ir.current().position,
        repr(_skeleton(outline)),
        *[(x.dtype, len(x.shape)) for x in operands],
    )
    answers = staging().outside.history.answers.setdefault(site, [])
    run = _Call(
        name, outline, list(map(_reviver, leaves)), answers, answers[-1] if answers else None
    )
    if not answers:
        BLACK_BOX.emit(*operands, run=run, forms=())
        flow.fail(AssertionError, name)
    if len(answers) > MOST_ANSWERS:
        raise unsupported(f"{name}, a black box whose result keeps changing its type or shape")
    packing = Packing(answers[-1].outline, answers[-1].kinds)
    packing.outline.build(iter(packing.kinds), lambda thing: _require_constant(name, thing))
    lengths = _lengths(answers, [dim for x in operands for dim in x.shape])
    forms = tuple((kind.dtype, kind.ndim) for kind in packing.kinds)
    return packing.unpack(BLACK_BOX.emit(*operands, *lengths, run=run, forms=forms))
