"""What a kernel's object code needs in order to be linked, called and understood."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

import numpy as np

from plaingrad import ops
from plaingrad.codegen.cpu import libraries, machine, pool
from plaingrad.codegen.cpu.exits import SLOT, Exit

MESSAGES = "messages"  # the kernel's table of the functions that answer them


@dataclass
class Manifest:
    exits: list[Exit]
    messages: list[ops.Message]
    routines: list[str]  # the declarations of those that it takes from NumPy and SciPy
    details_at: int  # in bytes
    size: int  # of all the slots
    has_threads: bool

    def failure(self, status: int, slots: bytes) -> ops.Failed:
        exit = self.exits[status - 1]
        places = range(self.details_at, len(slots), SLOT)
        details = [
            np.frombuffer(slots, t, 1, at)[0] for t, at in zip(exit.details, places, strict=False)
        ]
        return ops.Failed(exit.failure, details, exit.position, exit.is_out_of_turn)


class Linked(machine.MachineCode):
    """A kernel that is ready to be called."""

    def __init__(self, code: bytes, manifest: Manifest) -> None:
        machine.load_runtime()
        for routine in manifest.routines:
            libraries.provide(routine)
        if manifest.has_threads:
            pool.employ()
        super().__init__(code)
        self.manifest, self._answers = manifest, [x.answer for x in manifest.messages]
        if self._answers:
            table = (ctypes.c_void_p * len(self._answers)).from_address(self.address(MESSAGES))
            table[:] = list(map(id, self._answers))
