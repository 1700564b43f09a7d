"""The entry point of a program whose arrays are on a device."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.codegen import cpu
from plaingrad.devices.device import Device, Executable, Given
from plaingrad.errors import DeviceWarning, Error
from plaingrad.interface import (
    ArrayResult,
    Built,
    Exported,
    Interface,
    NumberResult,
    Result,
    Source,
)
from plaingrad.ir import Function, Value
from plaingrad.placement import Residual
from plaingrad.stage.moving import from_host, to_host

Callee = Callable[..., Any]


def compile_for(
    device: Device, function: Function, interface: Interface, params: Sequence[Value], plan: Result
) -> Executable:
    """`params` are those that `interface` knows. Each number comes out in a buffer of its own, and
    so does the buffer of each input that a result is a view of."""
    inputs = {x.buffer: x for x in interface.arrays}
    buffers = {
        inputs[x].source: own
        for x, own in zip(params, function.body.params, strict=True)
        if x in inputs
    }
    # `grad` computes a value that it does not give.
    yields = [
        x if x.is_buffer or x.type == ir.INDEX else ir.as_value(0) for x in function.body.yields
    ]
    with ir.extending(function):
        for part in _parts(plan):
            if isinstance(part, NumberResult):
                yields[part.at] = ops.store(function.body.yields[part.at]).buffer
    function.body.yields = (*yields, *[buffers[source] for source in _bases(plan)])
    return device.compile(function, [inputs[x].example if x in inputs else None for x in params])


def make_entry(
    device: Device,
    executable: Executable,
    interface: Interface,
    params: Sequence[Value],
    plan: Result,
    *,
    on_miss: Callee,
    on_failure: Callable[[ops.Failed], Callee],
) -> Callee:
    """As `cpu.make_entry`."""
    sources = [part for part in _parts(plan) if isinstance(part, Source)]
    match, bases = cpu.make_matcher(interface, params, sources), _bases(plan)
    unsaid = list(executable.slow)

    def call(*args: Any, **kwargs: Any) -> Any:
        if (matched := match(*args, **kwargs)) is None:
            return on_miss(*args, **kwargs)
        while unsaid:
            slow = unsaid.pop(0)
            place = (slow.position.file, slow.position.line) if slow.position else ("", 0)
            warnings.warn_explicit(str(Error(*slow)), DeviceWarning, *place)
        arguments, objects = matched
        try:
            found = executable.run([Given(*x) if type(x) is tuple else x for x in arguments])
        except ops.Failed as error:
            failed = ops.Failed(error.failure, error.details, error.position)
        else:
            viewed = dict(zip(bases, found[len(found) - len(bases) :], strict=True))
            return _Packer(device, found, viewed, iter(objects)).pack(plan)
        return on_failure(failed)(*args, **kwargs)

    return call


def _parts(plan: Result) -> Iterator[Result]:
    if isinstance(plan, Built):
        for part in plan.parts:
            yield from _parts(part)
    else:
        yield plan


def _bases(plan: Result) -> list[Source]:
    return [part.base for part in _parts(plan) if isinstance(part, ArrayResult) and part.base]


class _Packer:
    def __init__(
        self, device: Device, found: list[Any], viewed: dict[Source, Any], objects: Iterator[Any]
    ) -> None:
        self.device, self.found, self.viewed, self.objects = device, found, viewed, objects

    def pack(self, plan: Result) -> Any:
        if isinstance(plan, Source):
            return next(self.objects)
        if isinstance(plan, NumberResult):
            number = self.device.show(self.found[plan.at], 0, (), (), plan.dtype)
            return self.device.place.to_host(number).item() if plan.weak else number
        if isinstance(plan, ArrayResult):
            return self._array(plan)
        parts = tuple(map(self.pack, plan.parts))
        if isinstance(plan, Exported) and plan.make:
            return from_host(plan.make(*to_host(parts)[0]), self.device.place, np.ndarray)
        return plan.make(*parts) if plan.make else parts

    def _array(self, plan: ArrayResult) -> Any:
        at, ndim = plan.at + (plan.base is None), plan.ndim
        buffer = self.viewed[plan.base] if plan.base else self.found[plan.at]
        if plan.is_residual:
            return Residual(self.device.place, buffer, getattr(buffer, "address", 0))
        offset, *layout = map(int, self.found[at : at + 1 + 2 * ndim])
        return self.device.show(buffer, offset, layout[:ndim], layout[ndim:], plan.dtype)
