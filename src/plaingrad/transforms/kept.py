"""Derivatives that outlive the call that took them, as `vjp` and sparse Jacobians need."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.interface import AddressInput, ArrayResult, Built, Result
from plaingrad.ir import ArrayType, Function, Value
from plaingrad.library.derivatives import DIFFERENTIATOR, Linear, Values
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.ops import Region
from plaingrad.ops.nested import WITH_RULE
from plaingrad.records import dataclass
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.black_boxes import is_learning
from plaingrad.stage.derivatives import StagedLinear
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.state.slots import DEAD
from plaingrad.transforms.custom import custom_vjp
from plaingrad.transforms.dispatch.programs import Callee, Program, plan_results
from plaingrad.transforms.dispatch.tracebacks import hide_our_frames, without_our_frames
from plaingrad.transforms.dispatch.transform import Transform, in_tier
from plaingrad.transforms.dispatch.versions import Versions
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.wholes import BYTE, SLOT, size_of, slot
from plaingrad.transforms.transformed import held
from plaingrad.transforms.variables import Linearised, Side

if TYPE_CHECKING:
    from plaingrad.transforms.passes.derivation import Derivative
    from plaingrad.transforms.passes.resolving import Point


_identities = itertools.count()


# What is done with a derivative, inside a tier: it gets the map, its two sides and the arguments.
Sweep = Callable[..., Any]


def _push(linear: Linear, inputs: Side, results: Side, tangents: Any) -> Any:
    return results.packing.slopes(linear.push(inputs.match(tangents, "tangents")))


class Kept:
    """A derivative at one point."""

    def __init__(self, found: Linearised) -> None:
        self._parts = found.linear, found.inputs, found.results

    def sweeper(self, sweep: Sweep) -> Callee:
        return held(
            "pullback", without_our_frames(lambda *args: in_tier(sweep, *self._parts, *args))
        )


class Linearising(Transform):
    """A transform that gives a result and a `Kept`."""

    def linearise(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Linearised:
        raise NotImplementedError

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        found = self.linearise(function, args, kwargs)
        return found.result, Kept(found)

    def program(self, request: Call, history: History, allowance: Allowance) -> Program:
        from plaingrad.transforms.passes import pipeline
        from plaingrad.transforms.passes.resolving import resolve

        staged = stage(replace(request, through=self.linearise), history, _finish)
        _require_open_rules(staged)
        function, point = resolve(staged.function, allowance)
        result = staged.plan
        if point is not None:
            tape = _Tape(point, staged.result, allowance.budget)
            steps = staged.interface.steps
            objects: list[Result] = [x.source for x in steps if isinstance(x, AddressInput)]
            kept = Built([Built(objects), *tape.hand_out(function)], partial(_KeptCompiled, tape))
            result = Built([result, kept])
        derive = partial(pipeline.finish, function)
        return Program(staged, derive, result, not staged.has_effects, keeps_products=True)


def _require_open_rules(staged: Staged) -> None:
    """A black box shows what it returns only when it runs. In a sweep that comes after the call,
    that is too late to compile the function again."""
    rules = [node for node in staged.function.body.walk() if node.op is WITH_RULE]
    for box in filter(is_learning, staged.black_boxes):
        if any(block.encloses(box.block) for rule in rules for block in rule.blocks):
            cause = f"cannot compile a derivative that is kept, and calls {box.attrs['run'].name}"
            raise CannotCompileError(f"{cause}, a black box", position=box.position)


def _finish(staged: Staged) -> tuple[list[Value], Result]:
    if staged.result is DEAD:
        return plan_results(staged)
    assert isinstance(staged.result.linear, StagedLinear)
    values, plan = plan_results(replace(staged, result=staged.result.result))
    return [*values, staged.result.linear.node.results[0]], plan


class _Tape:
    """What one compiled version keeps: a buffer of scalars, and one for each other residual."""

    def __init__(self, point: Point, found: Linearised, budget: int | None) -> None:
        self.point, self.budget, self.identity = point, budget, str(next(_identities))
        self.packings = found.inputs.packing, found.results.packing
        self.is_reverse_only = found.linear.is_reverse_only
        dims = [x for type in (*point.inputs, *point.results) for x in type.shape]
        kept = [
            x for x in dict.fromkeys([*dims, *point.residuals]) if isinstance(x, Value) and x.block
        ]
        self.scalars = [x for x in kept if not x.shape and not x.is_buffer]
        self.others = [x for x in kept if x.shape or x.is_buffer]
        self.sizes: dict[Value, Value | None] = {}
        self.versions: dict[Sweep, Versions] = {}

    def hand_out(self, function: Function) -> list[Result]:
        with ir.extending(function):
            self.sizes = {x: size_of(x) for x in self.others if x.is_buffer}
            sizes = [x for x in self.sizes.values() if x is not None and x.block]
            self.scalars = list(dict.fromkeys([*self.scalars, *sizes]))
            buffers = [ops.alloc(SLOT * len(self.scalars))]
            for k, value in enumerate(self.scalars):
                ops.write(slot(buffers[0], k, value.dtype), value)
            for value in self.others:
                buffers.append(value if value.is_buffer else ops.store(value).buffer)
                if value.is_buffer and value.type != ir.BUFFER:
                    ops.extend(value, 1)  # An empty list has no memory to hand out.
        start = len(function.body.yields)
        function.body.yields += tuple(x for buffer in buffers for x in (buffer, ir.as_value(0)))
        return [ArrayResult(start + 2 * k, BYTE, 0, is_residual=True) for k in range(len(buffers))]

    def load(self, arrays: Sequence[Array]) -> tuple[Linear, Side, Side]:
        scalars, *buffers = (array.region.buffer for array in arrays)
        loader = ir.Rewriter()
        for k, value in enumerate(self.scalars):
            loader.new[value] = ops.read(slot(scalars, k, value.dtype))
        for value, buffer in zip(self.others, buffers, strict=True):
            if not value.is_buffer:
                shape = loader.shape(value.shape)
                strides = ops.packed(shape, value.dtype.itemsize)[0]
                buffer = ops.read(Region(buffer, 0, shape, strides, value.dtype))
            elif (size := self.sizes[value]) is not None:
                ops.SIZED.emit(buffer, loader[size])
            loader.new[value] = buffer
        inputs, results = (
            Side(packing, [ArrayType(x.dtype, loader.shape(x.shape)) for x in types])
            for packing, types in zip(
                self.packings, (self.point.inputs, self.point.results), strict=True
            )
        )
        residuals = loader.each(self.point.residuals)
        linear = _Loaded(self.point.derivative, residuals, inputs, results, self.is_reverse_only)
        return linear, inputs, results


@dataclass
class _Loaded:
    """A `Linear` whose residuals have been read back from a tape."""

    derivative: Derivative
    residuals: Values
    inputs: Side
    results: Side
    is_reverse_only: bool

    def push(self, tangents: Values) -> Values:
        return self.derivative.push(self.residuals, tangents, self.results.types)

    def pull(self, cotangents: Values) -> Values:
        return self.derivative.pull(self.residuals, cotangents, self.inputs.types)


@dataclass(frozen=True, eq=False)
class _Sweeping(Transform):
    """Its function is the tuple of arrays that hold the residuals."""

    tape: _Tape = field(repr=False)
    sweep: Sweep

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self.sweep(*self.tape.load(function), *args)


class _KeptCompiled(Kept):
    def __init__(self, tape: _Tape, objects: Any, *arrays: Any) -> None:
        self.tape, self.arrays = tape, arrays
        self.objects = objects  # whose addresses are among the residuals

    def sweeper(self, sweep: Sweep) -> Callee:
        versions = self.tape.versions
        if sweep not in versions:
            versions[sweep] = Versions(_Sweeping(self.tape, sweep), "native", self.tape.budget)
        return _Sweeper(self, sweep)


class _Sweeper:
    """One sweep of a compiled derivative, as a function. A pullback is one."""

    def __init__(self, kept: _KeptCompiled, sweep: Sweep) -> None:
        self._kept, self._sweep, self._arrays = kept, sweep, kept.arrays
        self._versions = kept.tape.versions[sweep]
        self._identity = kept.tape.identity, sweep.__name__

    def __call__(self, *args: Any) -> Any:
        if DIFFERENTIATOR.get() is None:
            try:
                return self._versions.entry(self._arrays, *args)
            except BaseException as error:
                hide_our_frames(error)
                raise
        # On the eager tier it is a black box, whose own pullback is the sweep the other way.
        opaque, push = custom_vjp(self), self._kept.sweeper(_push)
        opaque.defvjp(lambda seed: (opaque(seed), None), lambda _, tangents: (push(tangents),))
        return opaque(*args)

    def _plaingrad_inside(self, part: Callable[[str], Any]) -> Any:
        if not STAGING.get(None):
            return lambda *args: self(*args)
        part("_identity")
        if None in self._kept.tape.sizes.values():
            raise unsupported("a call of this pullback, which was made outside the function")
        return held("pullback", partial(self._sweep, *self._kept.tape.load(part("_arrays"))))
