"""The compiled form of a program whose arrays are on a device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from plaingrad.placement import place_of
from plaingrad.records import dataclass
from plaingrad.stage.moving import from_host
from plaingrad.transforms.allowance import Allowance
from plaingrad.transforms.programs import Callee, Program, may_restart_in

if TYPE_CHECKING:
    from plaingrad.devices.device import Device, Executable


def allowance_for(program: Program, allowance: Allowance) -> Allowance:
    """Tapes may take half of a device's memory at most."""
    device = _device(program)
    room = device and device.room()
    if not room or allowance.budget is None:
        return allowance
    return replace(allowance, budget=min(allowance.budget, room // 2))


def call_plainly(function: Callee, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """NumPy's functions hand CuPy's arrays over to CuPy, but need copies of the standard's. Arrays
    in containers are left as they are, since the function may change a container."""
    given = {id(x): (x, at) for x in (*args, *kwargs.values()) if (at := place_of(x))}
    place = next((at for _, at in given.values()), None)
    if place is None or place.is_cuda or any(at != place for _, at in given.values()):
        return function(*args, **kwargs)
    copies = {key: place.to_host(array) for key, (array, _) in given.items()}
    before = {key: copy.tobytes() for key, copy in copies.items()}
    try:
        found = function(
            *[copies.get(id(x), x) for x in args],
            **{name: copies.get(id(x), x) for name, x in kwargs.items()},
        )
    finally:
        for key, (array, _) in given.items():
            if copies[key].tobytes() != before[key]:
                array[...] = place.from_host(copies[key])
    return from_host(found, place)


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
