"""The parts of a custom rule that cannot be compiled. Compiled code calls them back.

Nothing says what such a function returns, so at first the call ends the run. What it returned is
noted, and the function is staged again. A result of another form later has the same effect.
"""

from __future__ import annotations

import copy
import dis
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import ArrayType, Dim, Type, Value
from plaingrad.library.effects import logged, object_at
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import dtype_of, is_weak, python_type, value_of
from plaingrad.records import dataclass
from plaingrad.stage.control.exceptions import fail
from plaingrad.stage.packing import Kind, Packing
from plaingrad.stage.state.context import staging
from plaingrad.stage.trees import Branch, Outline, take_apart, watch
from plaingrad.stage.values.constants import is_constant
from plaingrad.stage.values.natives import is_plain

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
        return Kind(Array, leaf.dtype, leaf.ndim, ranks=() if leaf.flags.c_contiguous else None)
    return Kind(Scalar, dtype_of(leaf), weak=is_weak(leaf))


@dataclass
class _Call:
    """Makes the call at run time. It holds nothing of the staging that made it."""

    name: str
    outline: Outline  # of the function and its arguments
    revivers: list[Callable[[Any], Any]]

    @property
    def inputs(self) -> int:
        return len(self.revivers)

    @property
    def is_sure_to_fail(self) -> bool:
        return False

    @cached_property
    def has_copied_objects(self) -> bool:
        return _has_mutable(self.outline)

    def _call(self, operands: Sequence[Any]) -> Any:
        given = [revive(x) for revive, x in zip(self.revivers, operands, strict=False)]
        function, args = self.outline.build(iter(given))
        is_unchanged = (
            watch(args, [x for x in given if not _is_number(x)])
            if self.has_copied_objects
            else lambda: True
        )
        found = function(*args)
        if not is_unchanged():
            raise unsupported(f"{self.name}, a black box that changes its argument")
        for after, before in zip(given, operands, strict=False):
            if type(after) is np.ndarray and after.tobytes() != before.tobytes():
                raise unsupported(f"{self.name}, a black box that writes to its argument")
        return found


@dataclass
class _LearningCall(_Call):
    answers: list[_Answer]
    expected: _Answer | None

    @property
    def is_sure_to_fail(self) -> bool:
        return self.expected is None

    def __call__(self, *operands: Any) -> list[Any]:
        outline, leaves = logged(self.name, lambda: _taken_apart(self._call(operands)))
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
        return leaves  # type: ignore[no-any-return]


def is_learning(box: ir.Node) -> bool:
    return isinstance(box.attrs["run"], _LearningCall)


def _has_mutable(outline: Outline) -> bool:
    if not isinstance(outline, Branch):
        return False
    return not issubclass(outline.kind, tuple) or any(map(_has_mutable, outline.parts.values()))


def _taken_apart(found: Any) -> tuple[Outline, list[Any]]:
    """With copies, since a black box may use the same memory for its next result."""
    outline, leaves = take_apart(found, _is_number)
    return outline, list(map(copy.copy, leaves))


def _are_alike(a: _Answer, b: _Answer) -> bool:
    return a.kinds == b.kinds and repr(a.outline.skeleton) == repr(b.outline.skeleton)


def _reviver(leaf: Any) -> Callable[[Any], Any]:
    if isinstance(leaf, Array):
        ranks = leaf.ranks or range(leaf.ndim, 0, -1)
        return partial(_laid_out, sorted(range(leaf.ndim), key=lambda axis: -ranks[axis]))
    if isinstance(leaf, Scalar):
        return np.generic.item if leaf.weak else leaf.dtype.type
    return object_at


def _laid_out(order: list[int], contents: Any) -> Any:
    """A copy with its axes in that order, outermost first."""
    return np.array(np.transpose(contents, order), order="C").transpose(np.argsort(order))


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
    return outside.address_of(outside.origins[id(leaf)].source)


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


def is_opaque(name: str) -> bool:
    return site_of(name) in staging().lessons.black_boxes


def site_of(name: str) -> Hashable:
    return name, ir.current().position


@dataclass
class _KnownCall(_Call):
    """`convert` gives arrays of the given shapes from what the function returned, or raises."""

    convert: Callable[[Any, Iterator[int]], list[Any]]

    def __call__(self, *operands: Any) -> list[Any]:
        lengths = map(int, operands[self.inputs :])
        return logged(self.name, lambda: self.convert(self._call(operands), lengths))  # type: ignore[no-any-return]


def _stored_names(code: CodeType, names: dict[str, Any], depth: int = 3) -> Iterator[Any]:
    """The globals, attributes and keys that some code assigns, as far as its text shows."""
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
            yield step.argval
        elif step.opname == "STORE_SUBSCR":
            yield from (x for x in code.co_consts if isinstance(x, str))
        elif depth and step.opname == "LOAD_GLOBAL":
            callee = getattr(names.get(step.argval), "__wrapped__", names.get(step.argval))
            if isinstance(callee, FunctionType) and not is_constant(callee):
                yield from _stored_names(callee.__code__, callee.__globals__, depth - 1)


def _prepared(function: Any, args: Sequence[Any], name: str) -> tuple[_Call, list[Value]]:
    outline, leaves = take_apart((function, tuple(args)), _is_passed)
    outline.build(iter(leaves), lambda thing: _require_constant(name, thing))
    for catch in staging().catches:
        catch.leave_to_python()
    if isinstance(original := getattr(function, "function", None), FunctionType):
        staging().stored_by_black_boxes.update(
            _stored_names(original.__code__, original.__globals__)
        )
    return _Call(name, outline, list(map(_reviver, leaves))), list(map(_operand, leaves))


def call_back_for(
    types: Sequence[ArrayType], convert: Any, function: Any, args: Sequence[Any], name: str
) -> Sequence[Value]:
    """For a function whose results must have these types."""
    call, operands = _prepared(function, args, name)
    forms = tuple((type.dtype, len(type.shape)) for type in types)
    lengths = [dim for type in types for dim in type.shape]
    run = _KnownCall(**vars(call), convert=convert)
    return BLACK_BOX.emit(*operands, *lengths, run=run, forms=forms)


def call_back(function: Any, args: Sequence[Any], name: str) -> Any:
    call, operands = _prepared(function, args, name)
    ranks = [(x.dtype, len(x.shape)) for x in operands]
    site = site_of(name), repr(call.outline.skeleton), *ranks
    answers = staging().outside.history.answers.setdefault(site, [])
    run = _LearningCall(**vars(call), answers=answers, expected=answers[-1] if answers else None)
    if not answers:
        BLACK_BOX.emit(*operands, run=run, forms=())
        fail(AssertionError, AssertionError)
    if len(answers) > MOST_ANSWERS:
        raise unsupported(f"{name}, a black box whose result keeps changing its type or shape")
    packing = Packing(answers[-1].outline, answers[-1].kinds)
    packing.outline.build(iter(packing.kinds), lambda thing: _require_constant(name, thing))
    lengths = _lengths(answers, [dim for x in operands for dim in x.shape])
    forms = tuple((kind.dtype, kind.ndim) for kind in packing.kinds)
    return packing.unpack(BLACK_BOX.emit(*operands, *lengths, run=run, forms=forms))
