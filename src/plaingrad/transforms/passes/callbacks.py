"""The callbacks of a consulted solver: each is compiled by itself, when it is first called."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.derive import OVER_BUDGET
from plaingrad.ir import Function, Value
from plaingrad.library.values import result, value_of
from plaingrad.records import dataclass
from plaingrad.stage.black_boxes import Surprise
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Transform
from plaingrad.transforms.dispatch.versions import Versions
from plaingrad.transforms.passes.closures import as_arguments
from plaingrad.transforms.passes.nans import FOUND_NAN
from plaingrad.transforms.passes.wholes import BYTE, GROWING, SLOT, Whole, slot


@dataclass(frozen=True, eq=False)
class _Calling(Transform):
    """Its function is a tuple of bytes: of the captured scalars, and of each captured buffer."""

    body: Function = field(repr=False)
    dtypes: Sequence[ir.DType]  # as which each of the latter is copied

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        scalars, *arrays = function
        buffers, given = zip(arrays, self.dtypes, strict=True), []
        for k, param in enumerate(self.body.body.params[len(args) :]):
            if not param.is_buffer:
                given.append(ops.read(slot(scalars.region.buffer, k, param.dtype)))
                continue
            array, dtype = next(buffers)
            own = Whole(array.region.buffer, array.region.shape[0], dtype)
            given.append(own.copy(GROWING).buffer if param.type == GROWING else own.buffer)
        inputs = as_arguments(list(map(value_of, args)))
        return result(ir.inline(self.body, [*inputs, *given])[0])


class _CallbackVersions(Versions):
    def start_again(self, failure: ops.Failure) -> Callee:
        if failure is not FOUND_NAN and failure is not OVER_BUDGET:
            raise Surprise  # What was learnt concerns the staging of the whole function.
        return super().start_again(failure)


class Callback:
    """A closed block. `operands` are the contents of what it captures."""

    def __init__(
        self, function: Function, captured: Sequence[Value], whole_of: Callable[[Value], Whole]
    ) -> None:
        parts = [whole_of(x).read() if x.is_buffer else [x] for x in captured]
        self.operands = [x for each in parts for x in each]
        # For each: how many operands it has, and whether it is passed in memory of its own.
        self._layout = [(len(each), bool(each[0].shape)) for each in parts]
        dtypes = [each[0].dtype for each in parts if each[0].shape]
        self._versions = _CallbackVersions(_Calling(function, dtypes), "native", None)

    def bound(self, contents: Iterator[Any]) -> Callee:
        """It works on copies, in which each call sees the writes of those before it."""
        scalars, buffers = bytearray(SLOT * len(self._layout)), []
        for k, (count, is_buffer) in enumerate(self._layout):
            data = bytearray().join(next(contents).tobytes() for _ in range(count))
            if is_buffer:
                buffers.append(data)
            else:
                scalars[SLOT * k : SLOT * k + len(data)] = data
        held = tuple(np.frombuffer(data, BYTE).copy() for data in (scalars, *buffers))
        return partial(_call, self._versions, held)


def _call(versions: Versions, held: Any, *args: Any) -> Any:
    return versions.entry(held, *args)
