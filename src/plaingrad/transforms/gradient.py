"""`grad` and `value_and_grad`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.interface import Built, Result, Source, constant
from plaingrad.ir import Function, Value
from plaingrad.library.derivatives import differentiator
from plaingrad.library.registry import PROXIES, one, unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import NUMBERS, dtype_of, is_weak, scalar, shape_of, value_of
from plaingrad.records import dataclass
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.intrinsics.reflection import type_of
from plaingrad.stage.outside.mirrors import part_source
from plaingrad.stage.packing import is_numeric
from plaingrad.stage.state.slots import DEAD
from plaingrad.stage.trees import described, item_of, laid_open, rebuilder
from plaingrad.stage.values.choices import force
from plaingrad.transforms.arguments import (
    Argnums,
    at_positions,
    normalised,
    positions_of,
    replaced,
    require_result,
)
from plaingrad.transforms.dispatch.programs import Callee, Program
from plaingrad.transforms.dispatch.results import Results, places_after, shaped_like
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.transformed import runs_inside, transformed
from plaingrad.transforms.variables import Variables


@runs_inside
def grad(f: Callee, argnums: Argnums = 0, has_aux: bool = False, *, mode: Mode = "auto") -> Callee:
    """A function for the gradient of `f` with respect to the arguments at `argnums`.

    `f` returns one real number. `argnums` is a position, or a tuple of them for a tuple of
    gradients. With `has_aux`, `f` returns a pair `(value, aux)`, and the result is
    `(gradient, aux)`.
    """
    return transformed(Gradient(normalised(argnums), bool(has_aux)), f, mode)


@runs_inside
def value_and_grad(
    f: Callee, argnums: Argnums = 0, has_aux: bool = False, *, mode: Mode = "auto"
) -> Callee:
    """Like `grad`, giving `(value, gradient)`, or `((value, aux), gradient)` with `has_aux`."""
    return transformed(Gradient(normalised(argnums), bool(has_aux), with_value=True), f, mode)


def separate_aux(returned: Any) -> tuple[Any, Any]:
    returned = laid_open(returned)
    if not (isinstance(returned, tuple | list) and len(returned) == 2):
        raise TypeError(
            "with has_aux=True, the function must return a pair (value, aux), and it returns "
            f"{described(returned)}. Return a pair, or leave has_aux out."
        )
    return returned[0], returned[1]


@dataclass(frozen=True, eq=False)
class Gradient(Transform):
    argnums: int | tuple[int, ...] = 0
    has_aux: bool = False
    with_value: bool = False

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        positions = positions_of(self.argnums, args, function, kwargs)

        def run(own: dict[int, Any]) -> list[Any]:
            value, *aux = self._separate(
                differentiator().invoke(function, replaced(args, own), kwargs)
            )
            return [scalar(value_of(value), is_weak(value)), *aux]

        found = Variables(at_positions(args, positions)).linearise(run)
        seeds, outputs = list(map(ops.zeros, found.results.types)), found.result
        if is_numeric(outputs[0]):
            seeds[0] = ir.const(1, seeds[0].dtype)
        gradients = found.inputs.packing.slopes(found.linear.pull(seeds))
        return self._answer(outputs, [gradients[k] for k in positions], tuple)

    def program(self, request: Call, history: History, allowance: Allowance) -> Program:
        """The outermost gradient needs no copies: its variables are the caller's own arrays, and
        their shadows are its results."""
        args = request.args
        positions = positions_of(self.argnums, args, request.function, request.kwargs)
        staged = stage(replace(request, variables=positions), history, self._finish)
        leaves = places_after(staged.function.body.yields, staged.outside.variables)
        gradients = [_like(args[k], Source("argument", k), leaves) for k in positions]
        result = self._answer(staged.plan, gradients, Built)
        return Program(
            staged, partial(_with_gradient, staged, allowance), result, not staged.has_effects
        )

    def _answer(self, outputs: list[Any], gradients: list[Any], pack: Callee) -> Any:
        """What the caller gets, from the value, the aux if there is one, and the gradients."""
        gradient = pack(gradients) if isinstance(self.argnums, tuple) else gradients[0]
        if self.with_value:
            return pack([pack(outputs) if self.has_aux else outputs[0], gradient])
        return pack([gradient, outputs[1]]) if self.has_aux else gradient

    def _separate(self, returned: Any) -> list[Any]:
        value, *aux = separate_aux(returned) if self.has_aux else [returned]
        _require_real_scalar(force(value))
        return [force(value), *aux]

    def _finish(self, staged: Staged) -> tuple[list[Value], list[Result]]:
        ir.current().position = staged.returned_at
        results = Results(staged.outside, is_isolated=True)
        if staged.result is DEAD:
            value, *aux = [0.0, None][: 1 + self.has_aux]
        else:
            value, *aux = self._separate(staged.result)
        plan = [results.number(value_of(value), is_weak(value)), *map(results.plan, aux)]
        return results.values, plan


def _require_real_scalar(returned: Any) -> None:
    require_result(returned)
    what = one(type_of(returned))
    reduce = "Reduce it to one number, with np.sum for example, or use plaingrad.jacobian."
    if isinstance(returned, tuple):
        advice = "Return one number, or a pair (value, aux) with has_aux=True."
    elif not isinstance(returned, (*NUMBERS, Array)):
        is_many = isinstance(returned, list) or hasattr(type_of(returned), "shape")
        advice = reduce if is_many else "Return one number."
    elif shape := shape_of(returned):
        known = ir.static_shape(shape)
        what, advice = f"an array of shape {known}" if known else "an array", reduce
    elif dtype_of(returned).kind not in "biuf":
        what, advice = "a complex number", "Return its .real, or abs(z) ** 2."
    else:
        return
    raise NotDifferentiableError(
        f"a gradient needs a real scalar, and the function returns {what}", advice
    )


def _with_gradient(staged: Staged, allowance: Allowance) -> Function:
    from plaingrad.transforms.passes.outermost import with_gradient

    return with_gradient(staged, allowance)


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
        if not all(x.key in getattr(thing, "__dict__", ()) for x in sources):
            raise unsupported(f"the gradient with respect to a {type(thing).__name__} ({source})")
        parts = {x.key: _like(getattr(thing, x.key), x, leaves) for x in sources}
        return Built([source, *parts.values()], partial(_copy_with, list(parts)))
    structure = rebuilder(thing)
    if structure is None:
        return leaves.get(source, constant(None))
    items = [(item_of(thing, key), part_source(source, thing, key)) for key in structure[0]]
    return shaped_like(thing, [_like(item, place, leaves) for item, place in items])
