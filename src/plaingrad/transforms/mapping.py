"""`vmap`: a loop over an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Dim, Value
from plaingrad.library import values
from plaingrad.library.arrays.indexing import assign
from plaingrad.library.broadcasting import same
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Tracer
from plaingrad.records import dataclass
from plaingrad.stage.control.carrying import stage_loop
from plaingrad.stage.moving import call_on_host
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.trees import Branch, Outline, Path, item_of, laid_open, rebuilder, take_apart
from plaingrad.stage.values.constants import Opaque
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.transformed import runs_inside, transformed

Stacked = tuple[Outline, list[Any]]


@runs_inside
def vmap(f: Callee, in_axes: Any = 0, out_axes: Any = 0, *, mode: Mode = "auto") -> Callee:
    """`f` for each index along an axis of its arguments, with the results stacked.

    `in_axes` is an axis, `None` for an argument that is not mapped, or a nest of those that the
    arguments begin with. `out_axes` is the same for the results. Keyword arguments are mapped over
    their first axis.
    """
    return transformed(_Map(_known(in_axes), _known(out_axes)), f, mode)


def _known(axes: Any) -> Any:
    outline, leaves = take_apart(axes, values.is_integer)
    outline.build(iter(leaves), _require_none)
    return outline.build(values.known_index(axis, "an axis") for axis in leaves)


def _require_none(axis: Any) -> None:
    if axis is not None:
        raise TypeError(f"an axis of vmap must be an integer or None, not {type(axis).__name__}")


def _is_numeric(thing: Any) -> bool:
    return isinstance(thing, (*values.NUMBERS, Tracer, np.ndarray))


def _is_mapped(thing: Any) -> bool:
    if isinstance(thing, Opaque) and hasattr(thing.thing, "shape"):
        thing.refuse()
    kind = values.python_type(thing)
    if not _is_numeric(thing) and (kind is range or hasattr(kind, "shape")):
        raise TypeError(
            f"vmap cannot map over a {kind.__name__}: make an array of it, or give it None"
        )
    return _is_numeric(thing)


def _is_unmapped(axes: Any, path: Path) -> bool:
    for _, key in path:
        structure = rebuilder(laid_open(axes))
        axes = item_of(axes, key) if structure and key in structure[0] else axes
    return axes is None


@dataclass(frozen=True, eq=False)
class _Map(Transform):
    in_axes: Any
    out_axes: Any

    writes = True

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return call_on_host(self.apply, (function, args, kwargs), {})

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        tier, axes = DIFFERENTIATOR.get(), (self.in_axes, 0)
        outline, leaves = take_apart(
            (tuple(args), kwargs), _is_mapped, lambda x: _is_unmapped(axes, x)
        )
        assert isinstance(outline, Branch)
        pairs = zip(outline.parts.values(), axes, ("in_axes", "the keywords"), strict=True)
        named = [x for part, each, name in pairs for x in part.align(each, name, is_prefix=True)]
        arrays = [_leading(leaf, axis) for leaf, (_, axis) in zip(leaves, named, strict=True)]

        def run(index: Any) -> Stacked:
            own_args, own_kwargs = outline.build(array[index] for array in arrays)
            found = (
                tier.invoke(function, own_args, own_kwargs)
                if tier
                else function(*own_args, **own_kwargs)
            )
            return take_apart(found, _is_numeric)

        stack = _stack_by_loop if STAGING.get(None) else _stack
        results, stacked = stack(_length(arrays), run)
        ends = results.align(self.out_axes, "out_axes", is_prefix=True)
        return results.build(_placed(x, axis) for x, (_, axis) in zip(stacked, ends, strict=True))


def _leading(leaf: Any, axis: int) -> Any:
    if not (values.shape_of(leaf) if isinstance(leaf, Tracer) else np.ndim(leaf)):
        advice = "give it None in in_axes, or make an array of a list of numbers"
        raise ValueError(f"vmap cannot map over a scalar: {advice}")
    array: Any = values.as_array(leaf) if DIFFERENTIATOR.get() else leaf
    _require_axis("in_axes", axis, array.ndim, "an argument")
    return np.moveaxis(array, axis, 0)


def _require_axis(name: str, axis: int, ndim: int, owner: str) -> None:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(
            f"{name} has the axis {axis} for {owner} with {ndim} dimension{'s' * (ndim != 1)}. "
            "Axes count from 0."
        )


def _length(arrays: Sequence[Any]) -> Dim:
    if not arrays:
        raise ValueError("vmap needs an argument to map over: give one an axis in in_axes")
    first, *others = (values.as_index(array.shape[0]) for array in arrays)
    for other in others:
        message = "vmap needs axes of one length, and has {} and {}"
        ops.check(same(first, other), ValueError, message, first, other)
    return first


def _placed(stacked: Any, axis: int | None) -> Any:
    if axis is not None:
        _require_axis("out_axes", axis, stacked.ndim, "a stacked result")
        return np.moveaxis(stacked, 0, axis)
    message = "out_axes has None for a result that differs along the mapped axis"
    first = stacked[:1]
    is_same = np.all((stacked == first) | ((stacked != stacked) & (first != first)))
    ops.check(
        values.value_of(is_same) if isinstance(is_same, Tracer) else bool(is_same),
        ValueError,
        message,
    )
    return stacked[0]


def _stack(count: Dim, run: Callable[[Any], Stacked]) -> Stacked:
    assert isinstance(count, int)
    if not count:
        raise ValueError("only a compiled vmap can map over an axis of length 0")
    outline, leaves = run(0)
    rows = [list(map(np.copy, leaves))]
    for index in range(1, count):
        other, leaves = run(index)
        if other.skeleton != outline.skeleton:
            raise ValueError("vmap needs results of one structure, which differ only in numbers")
        found = outline.align(other.build(iter(leaves)), "a later result of vmap")
        rows.append([np.copy(leaf) for _, leaf in found])
    return outline, [np.stack(column) for column in zip(*rows, strict=True)]


def _stack_by_loop(count: Dim, run: Callable[[Any], Stacked]) -> Stacked:
    builder, found = ir.current(), list[Stacked]()
    outer = builder.block

    def trip(index: Value) -> Value:
        outline, leaves = run(values.integer(index))
        shapes = list(map(values.shape_of, leaves))
        if not all(outer.sees(dim) for shape in shapes for dim in shape):
            raise unsupported(
                "vmap of a function whose result has a shape that depends on the data"
            )
        with builder.inside(outer):
            tables = [
                values.allocate((count, *shape), values.dtype_of(leaf), ())
                for leaf, shape in zip(leaves, shapes, strict=True)
            ]
        for table, leaf in zip(tables, leaves, strict=True):
            assign(Array(table.region.row(index), None), leaf)
        found.append((outline, tables))
        return ir.TRUE

    stage_loop(count, ir.TRUE, trip, {}, is_last_try=True, is_ours=True)
    if not found:
        raise unsupported("vmap of a function that always raises")
    return found[-1]
