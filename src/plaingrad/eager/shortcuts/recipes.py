"""One call of the library, staged once, so that calls like it need not run the library again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.accesses import Layout, fills, repeats_nothing
from plaingrad.eager.recording.buffers import Buffer
from plaingrad.eager.recording.duals import Datum, Dual, to_datum
from plaingrad.eager.recording.recorder import Recorder
from plaingrad.eager.shortcuts.kernels import Kernel, simplified
from plaingrad.eager.shortcuts.python_source import is_translatable
from plaingrad.ir import Function, Value
from plaingrad.library.tracers import TIER, Array, Scalar, Tier
from plaingrad.library.values import dtype_of, is_weak

# Makes part of the call's result, from the operands and the results of the kernel.
Maker = Callable[[Sequence[Any], Sequence[Datum]], Any]
IMMUTABLE = (int, float, complex, str, np.number, np.bool_, np.dtype, type(None))
# A kernel takes and gives whole arrays. Past this many bytes, that is too dear for a call that
# may touch only a few elements.
LARGEST_COPIED = 1 << 16


class UnfitError(Exception):
    """This call is better left to the library."""


class Recipe:
    """`call(stand_ins)` makes the call, with these in place of its arrays and run-time numbers."""

    def __init__(self, call: Callable[[list[Any]], Any], operands: Sequence[Any]) -> None:
        token = TIER.set(Tier())
        try:
            with ir.building("kernel") as function:
                staging = _Staging(function, operands)
                self._make = staging.plan(call(list(staging.stand_ins)))
                self._stores = staging.finish()
        finally:
            TIER.reset(token)
        self._is_safe_with_aliases = staging.reads_before_writing()
        function = simplified(function)
        if not is_translatable(function):
            raise UnfitError
        self.has_loop = any(node.op is ir.LOOP for node in function.body.walk())
        if not self.has_loop:  # which is worth any copy
            _require_little_copying(function)
        params = function.body.params
        needed = {x for node in function.body.nodes for x in node.free_values()}
        used = [k for k, x in enumerate(params) if x in needed or x in function.body.yields]
        self._loads = [(k, _loader(operands[k])) for k in used]
        function.body.params = [params[k] for k in used]
        self._kernel = Kernel(function)

    @np.errstate(all="ignore")
    def follow(self, recorder: Recorder, operands: Sequence[Any]) -> Any:
        """The call's result, or `UnfitError` itself, with nothing done, if it is not for us."""
        if not self._is_safe_with_aliases:
            buffers = [x.region.buffer for x in operands if type(x) is Array]
            if len(set(buffers)) < len(buffers):
                return UnfitError
        found = self._kernel([load(operands[k]) for k, load in self._loads])
        if found is None:
            return UnfitError
        for k, place in self._stores:
            region = operands[k].region
            recorder.change(ops.WRITE, region.buffer, region[1:], found[place])
        return self._make(operands, found)


def _loader(operand: Any) -> Callable[[Any], Datum]:
    if type(operand) is Array:
        return lambda x: x.region.buffer.access(ops.READ, x.region[1:])
    return (lambda x: to_datum(x.value)) if type(operand) is Scalar else dtype_of(operand).type


def _require_little_copying(function: Function) -> None:
    sizes = [ir.as_dim(node.operands[0]) for node in function.body.walk() if node.op is ops.ALLOC]
    if any(isinstance(size, int) and size > LARGEST_COPIED for size in sizes):
        raise UnfitError


def _span(layout: Layout) -> tuple[int, int]:
    offset, shape, strides, dtype = layout
    reaches = [(dim - 1) * stride for dim, stride in zip(shape, strides, strict=True) if dim]
    low = offset + sum(min(reach, 0) for reach in reaches)
    return low, low + sum(map(abs, reaches)) + dtype.itemsize


class _Staging:
    """Each array is a parameter that is stored in a buffer of its own, with the same strides."""

    def __init__(self, function: Function, operands: Sequence[Any]) -> None:
        self.body = function.body
        self.stand_ins = [self._stand_in(x) for x in operands]
        self.arrays = {x.region.buffer: k for k, x in enumerate(self.stand_ins) if type(x) is Array}
        self._start, self._yields = len(self.body.nodes), list[Value]()
        self._made: set[Value] = set()

    def _stand_in(self, x: Any) -> Any:
        if type(x) is not Array:
            return Scalar(self.body.add_param(ir.ArrayType(dtype_of(x))), is_weak(x))
        if not repeats_nothing(*x.region[2:]):
            raise UnfitError
        low, high = _span((0, *x.region[2:]))
        region = x.region._replace(buffer=ops.alloc(high - low), offset=-low)
        ops.write(region, self.body.add_param(region.type))
        return Array(region, x.ranks, x.writeable)

    def _yield(self, value: Value) -> int:
        self._yields.append(value)
        return len(self._yields) - 1

    def plan(self, thing: Any) -> Maker:
        for k, stand_in in enumerate(self.stand_ins):
            if thing is stand_in:
                return partial(_operand, k)
        if type(thing) is Scalar:
            return partial(_number, self._yield(thing.value), thing.weak)
        if type(thing) is Array:
            return self._plan_array(thing)
        if isinstance(thing, tuple | list) and not getattr(thing, "__dict__", None):
            return partial(_sequence, type(thing), [self.plan(item) for item in thing])
        # A constant that is made of two arrays may say whether they share memory.
        if not isinstance(thing, IMMUTABLE) or (thing is not None and len(self.arrays) > 1):
            raise UnfitError
        return lambda operands, found: thing

    def _plan_array(self, array: Array) -> Maker:
        buffer, layout = array.region.buffer, array.region[1:]
        offset, shape, strides, dtype = layout
        if ir.static_shape((offset, *shape, *strides)) is None or dtype.names:
            raise UnfitError
        if buffer in self.arrays:
            source = self.stand_ins[self.arrays[buffer]].region
            (low, high), (first, last) = _span(layout), _span(source[1:])
            if low < first or high > last:
                raise UnfitError
            shift = offset - source.offset
            return partial(_view, self.arrays[buffer], shift, layout[1:], *_traits(array))
        (size,) = ir.as_shape(buffer.made_by(ops.ALLOC) or [buffer])
        if not isinstance(size, int) or not fills(layout, size) or buffer in self._made:
            raise UnfitError
        self._made.add(buffer)
        return partial(_array, self._yield(ops.read(array.region)), size, layout, *_traits(array))

    def finish(self) -> list[tuple[int, int]]:
        """Which operands are written, and which result each then holds."""
        nodes = ir.walk(self.body.nodes[self._start :])
        if any(x.is_buffer for node in nodes if node.blocks for x in node.results):
            raise UnfitError
        self._accesses = [
            x for x in nodes if isinstance(x.op, ops.Access) and x.operands[0] in self.arrays
        ]
        written = {self.arrays[x.operands[0]] for x in self._accesses if _writes(x)}
        stores = [(k, self._yield(ops.read(self.stand_ins[k].region))) for k in sorted(written)]
        self.body.yields = tuple(self._yields)
        return stores

    def reads_before_writing(self) -> bool:
        """If so, it is no matter that the operands may overlap."""
        writes = list(filter(_writes, self._accesses))
        if not writes:
            return True
        last = self._accesses[-1]
        return writes == [last] and last.block is self.body


def _writes(node: ir.Node) -> bool:
    return isinstance(node.op, ops.Access) and node.op.writes


def _traits(array: Array) -> tuple[Any, Any]:
    return array.ranks, array.writeable


def _operand(k: int, operands: Any, found: Any) -> Any:
    return operands[k]


def _number(k: int, weak: bool, operands: Any, found: Any) -> Any:
    datum = found[k]
    return Scalar(datum, weak) if type(datum) is Dual else datum.item() if weak else datum


def _array(
    k: int, size: int, layout: Layout, ranks: Any, writeable: Any, operands: Any, found: Any
) -> Array:
    return Array(ops.Region(Buffer(size, layout, found[k]), *layout), ranks, writeable)


def _view(
    k: int, shift: int, form: Layout, ranks: Any, writeable: Any, operands: Any, found: Any
) -> Array:
    region = operands[k].region
    return Array(ops.Region(region.buffer, region.offset + shift, *form), ranks, writeable)


def _sequence(kind: Any, makers: list[Maker], operands: Any, found: Any) -> Any:
    items = [make(operands, found) for make in makers]
    return items if kind is list else tuple.__new__(kind, items)
