"""One call of a function with a rule of its own: from the user's nests to values, and back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.ir import ArrayType
from plaingrad.library.derivatives import DIFFERENTIATOR, Rule, Values, differentiator
from plaingrad.library.registry import one
from plaingrad.library.tracers import Array
from plaingrad.library.values import python_type, result
from plaingrad.stage import black_boxes
from plaingrad.stage.derivatives import StagedLinear
from plaingrad.stage.packing import (
    Packing,
    contents,
    ends_in_excluded,
    is_differentiable,
    is_numeric,
    pack,
    types_of,
)
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.trees import Path, item_of, laid_open, made_anew, rebuilder, watch
from plaingrad.transforms.dispatch.transform import in_tier
from plaingrad.transforms.transformed import runs_inside
from plaingrad.transforms.variables import Side, Variables

Select = Callable[[Any], Any]
# The jvp rules that are being transposed, each with the level of the derivative that does it.
_TRANSPOSING: ContextVar[tuple[tuple[Any, int], ...]] = ContextVar("transposing", default=())


class RuleCall:
    """The arguments at `constants` get no slope, and the rules get them before their others."""

    def __init__(self, name: str, args: Sequence[Any], constants: Collection[int]) -> None:
        for k in constants:
            if not -len(args) <= k < len(args):
                raise TypeError(
                    f"nondiff_argnums names argument {k}, but {name} is called with {len(args)}. "
                    "Arguments count from 0."
                )
        self.name, self.places = name, sorted({k % len(args) for k in constants})
        self.constants = [args[k] for k in self.places]
        others = tuple(arg for k, arg in enumerate(args) if k not in self.places)
        # What holds no number is passed as it is, so that it can be changed.
        self.bare = [
            arg for arg in others if not pack(arg, _is_passed_by_value, ends_in_excluded)[1]
        ]
        packing, leaves = pack(others, _is_passed_by_value, self._is_bare)
        self.values, self.count = contents(leaves), len(others)
        self.inputs = Side(packing, types_of(self.values))
        self.results: Side

    def _is_bare(self, path: Path) -> bool:
        is_argument = len(path) == 1 and any(item_of(*path[0]) is arg for arg in self.bare)
        return is_argument or ends_in_excluded(path)

    def _on_copies(self, function: Callable[[list[Any]], Any], inputs: Values) -> Any:
        args = list(self.inputs.packing.unpack(inputs))
        is_unchanged = watch(tuple(args), self.bare)
        for place, constant in zip(self.places, self.constants, strict=True):
            args.insert(place, constant)
        found = function(args)
        if not is_unchanged():
            raise NotDifferentiableError(
                f"`{self.name}` has a derivative of its own, and changes an argument",
                "Return the change, or name that argument in nondiff_argnums.",
            )
        return found

    def _note_results(self, returned: Any) -> Values:
        packing, leaves = pack(returned)
        values = contents(leaves)
        self.results = Side(packing, types_of(values))
        return values

    def by_vjp(self, fwd: Any, bwd: Any) -> Any:
        first, second = (f"the {way} rule of {self.name}" for way in ("forward", "backward"))
        kept: list[Packing] = []

        def forward(inputs: Values) -> tuple[Values, Values]:
            found = self._on_copies(
                partial(differentiator().invoke_opaque, fwd, name=first), inputs
            )
            out, residuals = _pair(first, "out, residuals", found)
            packing, leaves = pack(residuals)
            kept.append(packing)
            return self._note_results(out), contents(leaves)

        def pull(residuals: Values, seeds: Values) -> Values:
            given = [*self.constants, kept[0].unpack(residuals), self.results.packing.slopes(seeds)]
            select = partial(_cotangents, second, self.count)
            return _slopes(bwd, given, second, select, self.inputs, f"what {second} returned")

        return self._apply(Rule(self.name, forward, None, pull))

    def by_jvp(self, function: Callable[[list[Any]], Any], rule: Any) -> Any:
        """`function` calls the function itself, which has this rule for the other derivatives."""
        name, packing = f"the jvp rule of {self.name}", self.inputs.packing

        def forward(inputs: Values) -> tuple[Values, Values]:
            return self._note_results(self._on_copies(function, inputs)), inputs

        def push(inputs: Values, tangents: Values) -> Values:
            given = [*self.constants, packing.unpack(inputs), packing.slopes(tangents)]
            return _slopes(
                rule, given, name, partial(_tangent, name), self.results, _returned(name)
            )

        def pull(inputs: Values, seeds: Values) -> Values:
            zeros = packing.slopes(list(map(ops.zeros, self.inputs.types)))
            given = [name, rule, (*self.constants, packing.unpack(inputs)), zeros]
            given.append(self.results.packing.slopes(seeds))
            return _slopes(_transposed, given, f"the transpose of {name}", tuple, self.inputs, name)

        return self._apply(Rule(self.name, forward, push, pull))

    def _apply(self, rule: Rule) -> Any:
        values = differentiator().apply_rule(rule, self.values)
        if ir.current().is_eager:
            self.constants = with_copies(self.constants)  # There the sweeps run later.
        return self.results.packing.unpack(values)


def _is_passed_by_value(thing: Any) -> bool:
    """A sparse matrix or the like is passed on as it is, and must then be a constant."""
    if _is_array(thing):
        return True
    try:
        return is_differentiable(thing)
    except CannotCompileError:
        return False


def _is_array(thing: Any) -> bool:
    return isinstance(thing, Array | np.ndarray) and is_numeric(thing)


def with_copies(nest: Any) -> Any:
    """Of the arrays in it. Objects stay as they are."""
    if _is_array(nest):
        return nest.copy("K")
    structure = rebuilder(nest) if isinstance(nest, tuple | list | dict) else None
    if structure is None:
        return nest
    items = [with_copies(nest[key]) for key in structure[0]]
    if all(item is nest[key] for key, item in zip(structure[0], items, strict=True)):
        return nest
    return made_anew(structure[1](*items)) if structure[1] else tuple(items)


def _pair(name: str, parts: str, found: Any) -> Any:
    found = laid_open(found)
    if not isinstance(found, tuple | list) or len(found) != 2:
        raise TypeError(f"{name} must return a pair ({parts})")
    return found


def _tangent(name: str, found: Any) -> Any:
    return _pair(name, "out, tangent_out", found)[1]


def _returned(name: str) -> str:
    return f"the tangent that {name} returned"


def _cotangents(name: str, count: int, found: Any) -> Any:
    found = laid_open(found)
    if isinstance(found, tuple | list) and len(found) == count:
        return found
    kind = one(python_type(found))
    raise TypeError(
        f"{name} must return a tuple with one cotangent for each argument, that is {count}, and "
        f"returned {kind}{f' of {len(found)}' if isinstance(found, tuple | list) else ''}"
    )


def _slopes(
    function: Any, args: Sequence[Any], name: str, select: Select, wanted: Side, label: str
) -> Values:
    """Call a rule that gives tangents or cotangents, which `select` finds in its result."""
    if STAGING.get(None) and black_boxes.is_opaque(name):
        forms = [(type.dtype, len(type.shape)) for type in wanted.types]
        convert = partial(_converted, select, wanted.packing, forms, label)
        return black_boxes.call_back_for(wanted.types, convert, function, args, name)
    return wanted.match(select(differentiator().invoke_opaque(function, args, name)), label)


def _converted(
    select: Select, packing: Packing, forms: Any, label: str, found: Any, lengths: Iterator[int]
) -> list[Any]:
    """`Side.match` at run time. Only what does not fit as it is needs a tier."""
    types = [ArrayType(dtype, tuple(next(lengths) for _ in range(rank))) for dtype, rank in forms]
    nest = select(found)
    leaves = [np.array(leaf) for _, leaf in packing.outline.align(nest, label)]
    if [(leaf.dtype, leaf.shape) for leaf in leaves] == types:
        return leaves
    return in_tier(lambda: list(map(result, packing.match(nest, types, label))))  # type: ignore[no-any-return]


@runs_inside
def _transposed(name: str, rule: Any, given: Any, zeros: Any, seeds: Any) -> Any:
    """A jvp rule is linear in its tangents, so its transpose is its pullback at any of them."""
    if DIFFERENTIATOR.get() is None:
        return in_tier(_transposed, name, rule, given, zeros, seeds)
    tier = differentiator()

    def run(tangents: Any) -> Any:
        found = _tangent(name, tier.invoke(rule, [*given, tangents], {}))
        for value in contents(pack(found)[1]):
            if ir.is_inexact(value.dtype) and tier.level_of([value]) < tier.depth:
                message = f"{_returned(name)} does not depend on its tangents, and is not zero"
                ops.check(~ops.any_of(ops.absolute(value) > 0), ValueError, message)
        return found

    def pulled(at: Any) -> Values:
        found = Variables(at).linearise(run)
        packing, leaves = pack(seeds)
        packing.match(found.result, types_of(contents(leaves)), _returned(name))
        if isinstance(found.linear, StagedLinear):
            found.linear.require_linear(name)
        return found.linear.pull(found.results.match(seeds, name))

    packing, leaves = pack(zeros)
    token = _TRANSPOSING.set((*_TRANSPOSING.get(), (rule, tier.depth + 1)))
    try:
        cotangents = pulled(zeros)
        if not STAGING.get(None):
            _require_same(
                name, cotangents, pulled(packing.unpack([x + 0.7 for x in contents(leaves)]))
            )
    finally:
        _TRANSPOSING.reset(token)
    return packing.slopes(cotangents)


def _require_same(name: str, ones: Values, others: Values) -> None:
    for x, y in zip(ones, others, strict=True):
        gap = ops.absolute(x - y) > 1e-5 * (ops.absolute(x) + ops.absolute(y))
        if ops.any_of(gap) is ir.TRUE:
            raise NotDifferentiableError(
                f"reverse mode cannot transpose {name}, which tests its tangents or is not linear",
                "Give the function a custom_vjp, or let the rule take a fixed number of steps.",
            )


def is_on_own_tangents(rules: Sequence[Any], level: int) -> bool:
    """A linear function may be its own rule. Then only its body can say what the transpose is."""
    under_way = _TRANSPOSING.get()
    is_own = any(rule is each for rule, _ in under_way for each in rules)
    return is_own and any(level == other for _, other in under_way)
