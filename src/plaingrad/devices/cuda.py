"""CuPy's arrays. The host interprets what is left of a function once its kernels are taken out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.analysis.alignment import WIDEST
from plaingrad.devices.buffers import Buffer, buffers_of
from plaingrad.devices.device import Device, Executable, NDArray
from plaingrad.devices.exchanges import Exchanges
from plaingrad.devices.kernels import to_kernels
from plaingrad.devices.launches import Launcher, Loaded
from plaingrad.devices.products import multiply_into
from plaingrad.eager.interpreter import Interpreter, Steps
from plaingrad.ir import DType, Function, Node, Value
from plaingrad.placement import Phantom


class Cuda(Device):
    def room(self) -> int:
        return int(self.place.current().mem_info[1])

    def show(self, buffer: Buffer, offset: int, shape: Any, strides: Any, dtype: DType) -> Any:
        with self.place.current():
            return buffer.view(offset, shape, strides, dtype)

    def compile(self, function: Function, inputs: Sequence[NDArray | None]) -> Executable:
        cupy, steps = self.place.library, Steps()
        alignments = {k: _alignment(x) for k, x in enumerate(inputs) if x is not None}
        host, arrays, slow = to_kernels(function, alignments)
        exchanges = Exchanges(cupy, host)
        with self.place.current():
            loaded = Loaded(
                cupy, [x.attrs["kernel"] for x in host.body.walk() if x.op is ops.LAUNCH]
            )
            constants = [Buffer.holding(cupy, array) for array in arrays]

        def run(arguments: Sequence[Any]) -> list[Any]:
            with self.place.current(), np.errstate(all="ignore"):
                parts = [x for given in buffers_of(cupy, arguments) for x in _real_parts(given)]
                return _Host(steps, Launcher(loaded), exchanges).run(host, [*parts, *constants])

        return Executable(run, [*slow, *exchanges.slow])


def _alignment(layout: NDArray) -> int:
    if not isinstance(layout, Phantom):
        return WIDEST
    return 1 if layout.dtype.names else ir.real_dtype(layout.dtype).itemsize


def _real_parts(argument: Any) -> Sequence[Any]:
    return (
        (argument.real, argument.imag) if isinstance(argument, np.complexfloating) else [argument]
    )


class _Host(Interpreter):
    """Its scalars are NumPy's, and its arrays are views of buffers."""

    def __init__(self, steps: Steps, launcher: Launcher, exchanges: Exchanges) -> None:
        super().__init__(steps)
        self.launcher, self.cupy, self.exchanges = launcher, launcher.cupy, exchanges

    def run(self, function: Function, arguments: Sequence[Any]) -> list[Any]:
        try:
            return self.block(function.body, arguments)
        finally:
            # A kernel's failure came first, and may be the cause of any other.
            self.launcher.settle()

    def settled(self, value: Value, content: Any) -> Any:
        return content if value.shape else value.dtype.type(content)

    def primitive(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        if node.op not in _ACTIONS:
            return super().primitive(node, operands)
        try:
            return _ACTIONS[node.op](self, node, *operands)
        except ops.Failed as failed:
            failed.position = failed.position or node.position
            raise
        except Exception as error:
            raise ops.Failed(ops.Failure(lambda x: x, "routine"), [error], node.position) from None

    def _launch(self, node: Node, trips: Any, *arguments: Any) -> Sequence[Any]:
        self.launcher.launch(node.attrs["kernel"], int(trips), arguments)
        return ()

    def _fetch(self, node: Node, buffer: Buffer, offset: Any) -> Sequence[Any]:
        self.launcher.settle()
        return [buffer.view(int(offset), (), (), node.attrs["dtype"]).get()[()]]

    def _allocate(self, node: Node, size: Any) -> Sequence[Any]:
        buffer = Buffer.new(self.cupy, int(size))
        if node.attrs["zeroed"]:
            buffer.clear()
        return [buffer]

    def _extend(self, node: Node, buffer: Buffer, size: Any) -> Sequence[Any]:
        start = buffer.size
        buffer.reserve(start + int(size))
        buffer.size += int(size)
        if node.attrs["zeroed"]:
            buffer.clear(start)
        return [start]

    def _view(self, node: Node, buffer: Buffer, offset: Any, *layout: Any) -> Sequence[Any]:
        lengths, rank = list(map(int, layout)), len(layout) // 2
        return [buffer.view(int(offset), lengths[:rank], lengths[rank:], node.attrs["dtype"])]

    def _product(self, node: Node, *factors: Any) -> Sequence[Any]:
        """It waits for the write, so as to go straight to its place."""
        return [factors]

    def _write(self, node: Node, *operands: Any) -> Sequence[Any]:
        (out,), (a, b) = self._view(node, *operands[:-1]), operands[-1]
        multiply_into(self.cupy, out, a, b)
        return ()

    def _exchange(self, node: Node, buffer: Buffer, *operands: Any) -> Sequence[Any]:
        self.launcher.settle()
        self.exchanges.answer(node.attrs["message"], buffer, operands[3:])
        return ()


_ACTIONS: dict[ir.Op, Callable[..., Sequence[Any]]] = {
    ops.LAUNCH: _Host._launch,
    ops.FETCH: _Host._fetch,
    ops.ALLOC: _Host._allocate,
    ops.EXTEND: _Host._extend,
    ops.READ: _Host._view,
    ops.matmul: _Host._product,
    ops.WRITE: _Host._write,
    ops.EXCHANGE: _Host._exchange,
}
