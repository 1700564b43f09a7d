"""The compiled form of a program whose arrays are on a device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from plaingrad.records import dataclass
from plaingrad.transforms.dispatch.programs import Callee, Program, may_restart_in
from plaingrad.transforms.passes.allowance import Allowance

if TYPE_CHECKING:
    from plaingrad.devices.device import Device, Executable


def allowance_for(program: Program, allowance: Allowance) -> Allowance:
    """Tapes may take half of a device's memory at most."""
    device = _device(program)
    room = device and device.room()
    if not room or allowance.budget is None:
        return allowance
    return replace(allowance, budget=min(allowance.budget, room // 2))


def _device(program: Program) -> Device | None:
    if (place := program.staged.interface.place) is None:
        return None
    from plaingrad.devices.device import device_at

    return device_at(place)


@dataclass
class DeviceBinary:
    device: Device
    executable: Executable
    may_restart: bool

    @staticmethod
    def of(program: Program) -> DeviceBinary | None:
        """None if the program is sure to pass its budget."""
        from plaingrad.devices import calls

        staged, device = program.staged, _device(program)
        if device is None or program.is_over_budget:
            return None
        executable = calls.compile_for(
            device, program.function, staged.interface, staged.function.body.params, program.result
        )
        return DeviceBinary(device, executable, may_restart_in(program.function))

    def entry(self, program: Program, on_miss: Callee, on_failure: Callable[..., Callee]) -> Callee:
        from plaingrad.devices import calls

        staged = program.staged
        return calls.make_entry(
            self.device,
            self.executable,
            staged.interface,
            staged.function.body.params,
            program.result,
            on_miss=on_miss,
            on_failure=on_failure,
        )
