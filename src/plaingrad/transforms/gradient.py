"""`grad` and `value_and_grad`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plaingrad import derive, ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.interface import Built, Result, Source, constant
from plaingrad.ir import Function, Rewriter, Value
from plaingrad.library.registry import PROXIES
from plaingrad.library.tracers import Array
from plaingrad.library.values import NUMBERS, dtype_of, is_weak, python_type, shape_of, value_of
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.choices import force
from plaingrad.stage.heap import DEAD
from plaingrad.stage.outside import part_source
from plaingrad.transforms import pipeline
from plaingrad.transforms.compiled import Callee, Mode, Program, Transformed, Versions
from plaingrad.transforms.eager_gradient import eager_gradient
from plaingrad.transforms.isolation import copy_region, isolate, translated
from plaingrad.transforms.results import Results, item_of, rebuilder

Argnums = int | Sequence[int]
# Plain products are quicker than those in which zero wins, and differ only by making a NaN.
FOUND_NAN = ops.Failure(FloatingPointError, "found_nan")


def grad(f: Callee, argnums: Argnums = 0, has_aux: bool = False, *, mode: Mode = "auto") -> Callee:
    """A function for the gradient of `f` with respect to the arguments at `argnums`.

    With `has_aux`, `f` returns a pair `(value, aux)`, and the result is `(gradient, aux)`.
    """
    return _gradient(f, argnums, has_aux, mode, with_value=False)


def value_and_grad(
    f: Callee, argnums: Argnums = 0, has_aux: bool = False, *, mode: Mode = "auto"
) -> Callee:
    """Like `grad`, giving `(value, gradient)`, or `((value, aux), gradient)` with `has_aux`."""
    return _gradient(f, argnums, has_aux, mode, with_value=True)


def _gradient(f: Callee, argnums: Argnums, has_aux: bool, mode: Mode, with_value: bool) -> Callee:
    is_single = not isinstance(argnums, Sequence)
    positions = tuple(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))
    return Transformed(_GradientVersions, f, mode, positions, is_single, bool(has_aux), with_value)


class _GradientVersions(Versions):
    def __init__(
        self, mode: Mode, argnums: tuple[int, ...], is_single: bool, has_aux: bool, with_value: bool
    ) -> None:
        super().__init__(mode)
        self._argnums, self._is_single = argnums, is_single
        self._has_aux, self._with_value = has_aux, with_value
        self._has_met_nan = False

    def _positions(self, args: tuple[Any, ...]) -> list[int]:
        for k in self._argnums:
            if not -len(args) <= k < len(args):
                raise TypeError(
                    f"argnums names argument {k}, but the call has {len(args)} positional arguments"
                )
            if (
                isinstance(args[k], int | np.generic | np.ndarray)
                and np.asarray(args[k]).dtype.kind in "biuO"
            ):
                raise NotDifferentiableError(
                    f"cannot differentiate with respect to argument {k}, which holds integers",
                    "Write 3.0 in place of 3, or convert an array with astype(float).",
                )
        return [k % len(args) for k in self._argnums]

    def program(self, request: Call, history: History) -> Program:
        args, positions = request.args, self._positions(request.args)
        staged = stage(replace(request, variables=positions), history, self._finish)
        zero_wins = self._has_met_nan or staged.has_effects
        function, leaves = _with_gradient(staged, zero_wins)
        gradients = [_like(args[k], Source("argument", k), leaves) for k in positions]
        result = self._answer(staged.plan, gradients, Built)
        return Program(
            staged, pipeline.simplify(function), result, zero_wins, not staged.has_effects
        )

    def recover(self, failure: ops.Failure) -> Callee | None:
        if failure is not FOUND_NAN:
            return None
        self._has_met_nan = True
        return self.compile_and_call

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        positions = self._positions(args)
        outputs, gradients = eager_gradient(function, args, kwargs, positions, self._separate)
        return self._answer(outputs, [gradients[k] for k in positions], tuple)

    def _answer(self, outputs: list[Any], gradients: list[Any], pack: Callee) -> Any:
        """What the caller gets, from the value, the aux if there is one, and the gradients."""
        gradient = gradients[0] if self._is_single else pack(gradients)
        if self._with_value:
            return pack([pack(outputs) if self._has_aux else outputs[0], gradient])
        return pack([gradient, outputs[1]]) if self._has_aux else gradient

    def _separate(self, returned: Any) -> list[Any]:
        if self._has_aux and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise TypeError("with has_aux=True, the function must return a pair (value, aux)")
        value, *aux = returned if self._has_aux else [returned]
        _require_real_scalar(force(value))
        return [force(value), *aux]

    def _finish(self, staged: Staged) -> tuple[list[Value], list[Result]]:
        ir.current().position = staged.returned_at
        results = Results(staged.outside, is_isolated=True)
        if staged.result is DEAD:
            value, *aux = [0.0, None][: 1 + self._has_aux]
        else:
            value, *aux = self._separate(force(staged.result))
        plan = [results.number(value_of(value), is_weak(value)), *map(results.plan, aux)]
        return results.values, plan


def _require_real_scalar(returned: Any) -> None:
    if not isinstance(returned, (*NUMBERS, Array)):
        what, advice = (
            f"a {python_type(returned).__name__}",
            "Return one number, or pass has_aux=True.",
        )
    elif shape_of(returned):
        what, advice = "an array", "Reduce it to one number, with np.sum for example."
    elif dtype_of(returned).kind not in "biuf":
        what, advice = "a complex number", "Return its .real, or abs(z) ** 2."
    else:
        return
    raise NotDifferentiableError(
        f"a gradient needs a real scalar, and the function returns {what}", advice
    )


def _with_gradient(staged: Staged, zero_wins: bool) -> tuple[Function, dict[Source, Result]]:
    """The function, which yields the gradient of its first result after its own results."""
    variables, params = staged.outside.variables, staged.function.body.params
    places = {param: k for k, param in enumerate(params)}
    inputs = [x.region.buffer if isinstance(x, Array) else x.value for x in variables.values()]
    value = staged.function.body.yields[0]
    outputs = [0] if ir.is_inexact(value.dtype) else []
    parts = pipeline.linearise(isolate(staged), [places[x] for x in inputs], outputs)
    backwards = derive.transpose(parts.linear, parts.residuals)
    with ir.building(staged.function.name) as function:
        outer = Rewriter()
        outer.start(staged.function.body, function.body)
        shadows = _prepare_arrays(staged, outer)
        found = ir.inline(parts.primal, outer.each(params))
        count = len(found) - parts.residuals
        seeds = [ir.const(1, value.dtype)] * len(outputs)
        buffers = [shadows[source].buffer for source in variables if source in shadows]
        slopes = iter(ir.inline(backwards, [*found[count:], *buffers, *seeds]))
        results = Results(staged.outside, is_isolated=True)
        results.values = found[:count]
        leaves: dict[Source, Result] = {}
        for source in variables:
            slope = Array(shadows[source], None) if source in shadows else next(slopes)
            leaves[source] = (
                results.array(slope.region) if isinstance(slope, Array) else results.number(slope)
            )
            if not zero_wins:
                _require_no_nan(slope)
        function.body.yields = tuple(results.values)
    return function, leaves


def _prepare_arrays(staged: Staged, outer: Rewriter) -> dict[Source, ops.Region]:
    """Make the dense copies that some variables need, and give the shadow of each."""
    shadows = {}
    for array in staged.outside.arrays.imported:
        if array.is_variable:
            seen = translated(array.seen.region, outer)
            size = ops.packed(seen.shape, seen.dtype.itemsize)[1]
            if array.seen.region != array.actual:
                outer.new[array.seen.region.buffer] = dense = ops.alloc(size)
                copy_region(translated(array.actual, outer), seen._replace(buffer=dense))
            shadows[array.input.source] = seen._replace(buffer=ops.alloc(size, zeroed=True))
    return shadows


def _require_no_nan(slope: Array | Value) -> None:
    if isinstance(slope, Value):
        ops.check_that(~ops.any_of(ops.is_nan(slope)), FOUND_NAN)
    elif slope.dtype.names:
        for name in slope.dtype.names:
            _require_no_nan(slope[name])
    else:
        _require_no_nan(value_of(slope))


def _copy_with(names: list[str], original: Any, *parts: Any) -> Any:
    """The gradient of a sparse matrix is one with the same pattern."""
    if not parts:
        return None
    twin = copy.deepcopy(original)
    vars(twin).update(zip(names, parts, strict=True))
    return twin


def _like(thing: Any, source: Source, leaves: dict[Source, Result]) -> Result:
    """The gradient has the structure of the argument, with None for what has no derivative."""
    if type(thing) in PROXIES:
        sources = {x for leaf in leaves for x in leaf.ancestry() if x.parent == source}
        parts = {x.key: _like(getattr(thing, x.key), x, leaves) for x in sources}
        return Built([source, *parts.values()], partial(_copy_with, list(parts)))
    structure = rebuilder(thing)
    if structure is None:
        return leaves.get(source, constant(None))
    keys, make = structure
    return Built(
        [_like(item_of(thing, key), part_source(source, thing, key), leaves) for key in keys], make
    )
