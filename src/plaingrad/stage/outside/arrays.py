"""The caller's arrays, as tracers. Their layout is guarded; their contents are never baked in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.interface import MODEST, ArrayInput, Source
from plaingrad.ir import Block, Dim, Value
from plaingrad.library.classes.labelled import is_pandas
from plaingrad.library.tracers import Array
from plaingrad.library.values import supported
from plaingrad.placement import Place
from plaingrad.records import dataclass

NDArray = np.ndarray[Any, Any]


@dataclass
class History:
    """What earlier compilations of a function saw. What is seen to vary becomes run-time."""

    first_seen: dict[Any, Any] = field(default_factory=dict)
    varying: set[Any] = field(default_factory=set)
    answers: dict[Any, list[Any]] = field(default_factory=dict)  # of each black box

    def varies(self, key: Any, value: Any) -> bool:
        if repr(self.first_seen.setdefault(key, value)) != repr(value):
            self.varying.add(key)
        return key in self.varying


@dataclass(eq=False)
class Imported:
    """`actual` is where the caller's elements are, and `seen` is what the function works on.
    They differ for a variable that is not dense, whose derivative needs a dense copy."""

    input: ArrayInput
    actual: ops.Region
    seen: Array
    is_variable: bool


@dataclass
class Sharing:
    """Arrays that overlap, of which one is written, are views of one buffer."""

    # For each such array, the one whose buffer it uses, and where its lowest byte lies in that.
    places: dict[Source, tuple[Source, int]] = field(default_factory=dict)


class ArrayImporter:
    def __init__(self, top: Block, history: History, sharing: Sharing) -> None:
        self.top, self.history, self.sharing = top, history, sharing
        self.imported: list[Imported] = []
        self._lengths: dict[int, Value] = {}
        self._buffers: dict[Source, Value] = {}

    def bring(
        self, source: Source, example: NDArray, is_variable: bool, place: Place | None
    ) -> Imported:
        dtype, is_shared = supported(example.dtype), source in self.sharing.places
        shape = tuple(
            self._length(dim) if self._varies(source, axis, dim) and not is_shared else dim
            for axis, dim in enumerate(example.shape)
        )
        order = tuple(sorted(range(example.ndim), key=lambda axis: -abs(example.strides[axis])))
        order = tuple(range(example.ndim)) if example.flags.c_contiguous else order
        is_dense = example.transpose(order).flags.c_contiguous
        dense = ops.packed(shape, dtype.itemsize, order)[0]
        strides = dense if is_dense else tuple(self._strides(source, example, is_shared))
        own = self._buffer(source)
        if is_dense and ir.static_shape(shape) is not None:
            own.limits = example.nbytes, example.nbytes
        leader, start = self.sharing.places.get(source, (source, 0))
        backwards = [ops.maximum((1 - d) * s, 0) for d, s in zip(shape, strides, strict=True)]
        offset = start if is_dense else ir.as_dim(sum(backwards, ir.as_value(start)))
        actual = ops.Region(self._buffer(leader), offset, shape, strides, dtype)
        ranks = tuple((len(order) - order.index(a)) * (s != 0) for a, s in enumerate(strides))
        is_known = is_dense or ir.static_shape(strides) is not None
        seen = Array(actual, ranks if is_known else None, example.flags.writeable)
        if is_variable and not is_dense:
            region = ops.Region(self.top.add_param(ir.BUFFER), 0, shape, dense, dtype)
            seen = Array(region, None, example.flags.writeable)
        ops.SIZED.emit(seen.region.buffer, seen.region.end)
        writeable = None if example.flags.writeable else False
        input = ArrayInput(
            source,
            example,
            dtype,
            shape,
            strides,
            order if is_dense else None,
            own,
            writeable,
            place,
        )
        self.imported.append(Imported(input, actual, seen, is_variable))
        return self.imported[-1]

    def _varies(self, source: Source, axis: int, length: int) -> bool:
        # Lengths 0 and 1 stay static, so that whether an axis broadcasts is always known.
        return self.history.varies((source, "length", axis), length) and length > 1

    def _length(self, example: int) -> Value:
        """Lengths that are equal now are taken to stay equal, which spares checks of shapes."""
        if example not in self._lengths:
            self._lengths[example] = self._integer(2, MODEST)
        return self._lengths[example]

    def _strides(self, source: Source, example: NDArray, is_shared: bool) -> Iterator[Dim]:
        for axis, stride in enumerate(example.strides):
            varies = self.history.varies((source, "stride", axis), stride) and not is_shared
            varies &= example.shape[axis] > 1
            yield self._integer(-MODEST, MODEST) if varies else stride

    def _integer(self, low: int, high: int) -> Value:
        param = self.top.add_param(ir.INDEX)
        param.limits = low, high
        return param

    def _buffer(self, source: Source) -> Value:
        if source not in self._buffers:
            self._buffers[source] = self.top.add_param(ir.BUFFER)
        return self._buffers[source]


def overlap(a: NDArray, b: NDArray) -> bool:
    (a_low, a_high), (b_low, b_high) = byte_bounds(a), byte_bounds(b)
    return bool(a.size and b.size and a_low < b_high and b_low < a_high)


def require_no_floats(thing: Any, name: str = "") -> None:
    """For a variable of pandas, or of a subclass of ndarray. Its gradient would otherwise be None,
    as if it held nothing to differentiate."""
    is_table = is_pandas(thing) and getattr(thing, "ndim", 0) == 2
    dtypes = getattr(thing, "dtypes", ()) if is_table else [getattr(thing, "dtype", None)]
    if not any(getattr(dtype, "kind", "O") in "fcV" for dtype in dtypes):
        return
    plain = ".to_numpy()" if is_pandas(thing) else "np.asarray"
    if isinstance(thing, np.ma.MaskedArray):
        plain = ".filled(0)"
    raise NotDifferentiableError(
        f"cannot differentiate with respect to a {type(thing).__name__}"
        + f" ({name})" * bool(name),
        f"Pass its plain numbers, with {plain}. If it is data, pass it as an argument of its own.",
    )
