"""What the user says inside a function about its derivative."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.classes.labelled import Labelled
from plaingrad.library.derivatives import DIFFERENTIATOR, differentiator
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.values import python_type
from plaingrad.ops.nested import CHECKPOINT
from plaingrad.records import dataclass
from plaingrad.stage.interpreter.calls import INTRINSICS
from plaingrad.stage.packing import contents, is_numeric, pack, require_transparent
from plaingrad.stage.trees import take_apart
from plaingrad.stage.values.instances import NO_DERIVATIVE
from plaingrad.stage.values.ranges import Range
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Transform
from plaingrad.transforms.transformed import runs_inside, transformed


@runs_inside
def stop_gradient(x: Any) -> Any:
    """`x` as a constant. It may be a nest, and its arrays of floats are copied."""
    if DIFFERENTIATOR.get() is None:
        outline, leaves = take_apart(x, lambda y: type(y) is np.ndarray and y.dtype.kind in "fcV")
        return outline.build(leaf.copy(order="K") for leaf in leaves)
    if isinstance(x, Labelled):
        return Labelled(stop_gradient(x.numbers), *x.axes)
    packing, leaves = pack(x, is_numeric)
    packing.outline.build(iter(leaves), _require_constant)
    stopped = [ops.stop_gradient(y) if ir.is_inexact(y.dtype) else y for y in contents(leaves)]
    packing.kinds = [kind._replace(writeable=True) for kind in packing.kinds]
    return packing.unpack(stopped)


def _require_constant(thing: Any) -> None:
    """For what `stop_gradient` cannot make anew."""
    require_transparent(thing)
    if isinstance(thing, Proxy | functools.partial):
        parts = vars(thing) if isinstance(thing, Proxy) else (thing.args, thing.keywords)
        packing, leaves = pack(parts)
        packing.outline.build(iter(leaves), _require_constant)
        if differentiator().level_of(contents(leaves)):
            raise unsupported(
                f"stop_gradient of a {python_type(thing).__name__}", "Apply it to its parts."
            )


@runs_inside
def checkpoint(f: Callee) -> Callee:
    """`f`, of which a derivative keeps only the inputs. The way back runs it again."""
    return transformed(_Checkpoint(), f, "eager")


@dataclass(frozen=True, eq=False)
class _Checkpoint(Transform):
    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        builder, marks = ir.current(), {"call": object()}
        if builder.is_eager:
            return differentiator().invoke(function, args, kwargs)
        builder.emit(CHECKPOINT, [], marks)
        found = differentiator().invoke(function, args, kwargs)
        builder.emit(CHECKPOINT, [], marks)
        return found

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


def no_derivative(**options: Any) -> Any:
    """A dataclass field that is never differentiated. Options go to `dataclasses.field`."""
    metadata = {**(options.pop("metadata", None) or {}), NO_DERIVATIVE: True}
    return dataclasses.field(metadata=metadata, **options)


def prange(*bounds: int) -> range:
    """`range`, with the promise that the iterations are independent apart from `+=` sums."""
    return range(*bounds)


def _staged_prange(*bounds: Any) -> Range:
    span = Range.of(INTRINSICS[range](*bounds))
    span.is_promised = True
    return span


INTRINSICS[prange] = _staged_prange
