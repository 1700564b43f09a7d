"""Pins the gradient of a function of one vector to its other arguments, for a solver that is not
written in Python. The guards are checked once, and not at each call."""

from __future__ import annotations

import functools
from typing import Any

from plaingrad import ir
from plaingrad.codegen.cpu.entry import make_pinner
from plaingrad.codegen.cpu.manifest import Linked
from plaingrad.codegen.cpu.pinned import Array, Pinned, Places
from plaingrad.errors import CannotCompileError
from plaingrad.interface import ArrayResult, Built, NumberResult, Source
from plaingrad.settings import memory_budget
from plaingrad.transforms.dispatch.binaries import Binary
from plaingrad.transforms.dispatch.programs import Callee, Program
from plaingrad.transforms.dispatch.versions import Compiled, Versions
from plaingrad.transforms.gradient import Gradient
from plaingrad.transforms.passes.nans import FOUND_NAN


def pin_gradient(function: Callee, x: Array, *rest: Any) -> Pinned | None:
    """None if the function needs Python at each call, or fails at `x`. An ordinary call then says
    why, and so it does where the pinned one fails later."""
    for is_guarded in False, True:
        try:
            pinned: Pinned = _pins(function, is_guarded, memory_budget()).entry(
                function, x.copy(), *rest
            )
        except Exception:
            return None
        if (outcome := pinned(x)) is not FOUND_NAN:
            return pinned if isinstance(outcome, tuple) else None
    return None


class _Pins(Versions):
    """Their entry points give a `Pinned`, and run nothing."""

    def __init__(self, is_guarded: bool, budget: int) -> None:
        super().__init__(Gradient(0, has_aux=False, with_value=True), "native", budget)
        self.has_met_nan = is_guarded

    def binary_for(self, program: Program, may_try_plain: bool) -> Compiled | None:
        # A black box could change what the guards have seen.
        if not program.leaves_no_trace or program.staged.interface.place:
            raise CannotCompileError("the function has effects")
        return super().binary_for(program, may_try_plain)

    def link(self, program: Program, binary: Compiled) -> Callee:
        assert isinstance(binary, Binary)
        interface, params = program.staged.interface, program.staged.function.body.params
        (vector,) = (x.buffer for x in interface.arrays if x.source == Source("argument", 0))
        match program.result:
            case Built(
                [NumberResult(value, ir.FLOAT64), ArrayResult(gradient, base=None)], None
            ) if binary.yields.count("buffer") == 1:
                places = Places(params.index(vector), len(params) + value, len(params) + gradient)
                kernel = Linked(binary.code, binary.manifest)
                return make_pinner(kernel, interface, params, binary.yields, places, self.entry)
        raise CannotCompileError("the function does not give one double")


@functools.lru_cache(maxsize=8)
def _pins(function: Callee, is_guarded: bool, budget: int) -> _Pins:
    return _Pins(is_guarded, budget)
