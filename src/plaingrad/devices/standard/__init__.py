"""Arrays of the array API standard. The IR is interpreted with their own library, on their device.

A value is an array of the device. Only a scalar that nothing on the device went into, or that has
had to decide something, is NumPy's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import limits, ops
from plaingrad.analysis import Buffers
from plaingrad.devices.device import Device, Executable, Given, NDArray
from plaingrad.devices.standard.arguments import Arguments
from plaingrad.devices.standard.arrays import Arrays
from plaingrad.devices.standard.buffers import Buffer
from plaingrad.devices.standard.interpreter import OnDevice, Shared
from plaingrad.devices.standard.layouts import Layout
from plaingrad.devices.standard.refusals import require_dtypes, require_no_puns
from plaingrad.ir import DType, Function


class Standard(Device):
    def compile(self, function: Function, inputs: Sequence[NDArray | None]) -> Executable:
        buffers, shared, params = Buffers(function), Shared(), function.body.params
        library, device = self.place.library, self.place.device
        require_dtypes(function, Arrays.of(library, device))
        require_no_puns(buffers, dict(zip(params, inputs, strict=True)))
        written = [param.is_buffer and buffers.is_written(param) for param in params]

        def run(given: Sequence[Any]) -> list[Any]:
            xp = Arrays.of(library, device)
            interpreter, arguments = OnDevice(xp, shared), Arguments(xp)
            with np.errstate(all="ignore"), limits.STACK.deepened():
                taken = [
                    arguments.take(x, is_written) if isinstance(x, Given) else x
                    for x, is_written in zip(given, written, strict=True)
                ]
                try:
                    found = interpreter.block(function.body, taken)
                finally:
                    arguments.write_back()
                return [x.apart() if type(x) is Buffer else x for x in found]

        return Executable(run, [])  # A line that uses the host warns when it first does.

    def show(self, buffer: Any, offset: int, shape: Any, strides: Any, dtype: DType) -> Any:
        layout = Layout(offset, tuple(shape), tuple(strides), dtype)
        try:
            with np.errstate(all="ignore"):
                return buffer.xp.sent(buffer.read(layout))
        except ops.Failed as failed:  # It does not fit the device's integers.
            raise failed.failure.make() from None
