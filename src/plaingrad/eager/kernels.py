"""A pure function of values, with its derivative, as Python code. A call of it is a single step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plaingrad import derive, ir
from plaingrad.derive.activity import active_values
from plaingrad.eager.buffers import Buffer
from plaingrad.eager.duals import (
    Datum,
    Dual,
    Names,
    Sweep,
    Tangent,
    give,
    to_datum,
    to_value,
    zeros,
)
from plaingrad.eager.python_source import is_translatable, to_python
from plaingrad.ir import Function
from plaingrad.ops.barriers import UNKNOWN_SLOPE
from plaingrad.optimize.control import simplify_control
from plaingrad.optimize.dead_code import remove_dead_code
from plaingrad.optimize.forwarding import forward_stores


class UnfitError(Exception):
    """This call is better left to the library."""


def simplified(function: Function) -> Function:
    """Small arrays stay whole, as NumPy is no quicker on their elements."""
    return remove_dead_code(forward_stores(simplify_control(remove_dead_code(function))))


class Kernel:
    def __init__(self, function: Function, wrt: Sequence[int]) -> None:
        body, self.function, self.wrt = function.body, function, wrt
        active = active_values(function, [body.params[k] for k in wrt])
        self.outputs: list[Any] = [(k, x.type) for k, x in enumerate(body.yields) if x in active]
        self.count, primal = len(body.yields), function
        if self.outputs:
            both = remove_dead_code(derive.jvp(function, wrt, [k for k, _ in self.outputs]))
            # Its error must name the line of each call.
            if any(node.op is UNKNOWN_SLOPE for node in both.body.walk()):
                raise UnfitError
            self.parts = derive.split(both, len(wrt), len(self.outputs))
            primal = remove_dead_code(self.parts.primal)
        if not is_translatable(primal):
            raise UnfitError
        self._primal = np.errstate(all="ignore")(to_python(primal))

    @cached_property
    def forwards(self) -> _Linear:
        return _Linear(self.parts.linear, self.parts.residuals)

    @cached_property
    def backwards(self) -> _Linear:
        count = self.parts.residuals
        return _Linear(derive.transpose(self.parts.linear, count), count)

    def __call__(self, inputs: list[Datum]) -> Sequence[Datum] | None:
        """The results, or None if a check fails."""
        data, tangents, level = inputs.copy(), [], None
        for k in self.wrt:
            dual = inputs[k]
            level = level or dual.level
            if dual.level is not level or dual.primal is not dual.data or level.is_over:
                return _step_by_step(self.function, map(to_value, inputs))
            data[k] = dual.data
            tangents.append(dual.tangent)
        found = self._primal(*data)
        if found is None or not self.outputs:
            return found  # type: ignore[no-any-return]
        assert level is not None
        results, outs = list(found[: self.count]), []
        for k, kind in self.outputs:
            outs.append(Tangent(kind, level))
            results[k] = Dual(results[k], outs[-1])
        level.steps.append(_Call(self, found[self.count :], tangents, outs))
        return results


def _step_by_step(function: Function, values: Any) -> list[Datum]:
    """For where several levels meet."""
    return list(map(to_datum, ir.inline(function, list(values))))


class _Linear:
    """Takes the residuals, and then what it is linear in."""

    def __init__(self, function: Function, residuals: int) -> None:
        self.function = simplified(function)
        self.is_buffer = [x.is_buffer for x in self.function.body.params[:residuals]]
        self.run: Callable[..., Any] = to_python(self.function)

    def __call__(self, residuals: Sequence[Any], given: list[Datum]) -> Sequence[Datum]:
        if Dual not in map(type, given):
            return self.run(*residuals, *given)  # type: ignore[no-any-return]
        pairs = zip(residuals, self.is_buffer, strict=True)
        kept = [Buffer.around(x) if is_buffer else to_value(x) for x, is_buffer in pairs]
        return _step_by_step(self.function, [*kept, *map(to_value, given)])


class _Call:
    __slots__ = ("inputs", "kernel", "outputs", "residuals")

    def __init__(
        self, kernel: Kernel, residuals: Any, inputs: list[Tangent], outputs: list[Tangent]
    ) -> None:
        self.kernel, self.residuals, self.inputs, self.outputs = kernel, residuals, inputs, outputs

    def ends(self) -> tuple[Names, Names]:
        return self.inputs, self.outputs

    def push(self, sweep: Sweep) -> None:
        if given := _completed([sweep.get(x) for x in self.inputs], self.inputs):
            found = self.kernel.forwards(self.residuals, given)
            sweep.update(zip(self.outputs, found, strict=True))

    def pull(self, sweep: Sweep) -> None:
        if given := _completed([sweep.pop(x, None) for x in self.outputs], self.outputs):
            found = self.kernel.backwards(self.residuals, given)
            for tangent, cotangent in zip(self.inputs, found, strict=True):
                give(sweep, tangent, cotangent)


def _completed(known: list[Datum], tangents: list[Tangent]) -> list[Datum]:
    """With zeros for what is missing, or empty if all is."""
    if len(known) == 1:
        return [] if known[0] is None else known
    if all(x is None for x in known):
        return []
    return [zeros(t.type) if x is None else x for x, t in zip(known, tangents, strict=True)]
