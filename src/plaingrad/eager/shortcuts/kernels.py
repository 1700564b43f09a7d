"""A pure function of values, as Python code. A call of it is a single step of each level.

The parts of its derivative are kernels too, so this holds to any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from plaingrad import derive, ir
from plaingrad.derive.activity import active_values
from plaingrad.eager.recording.buffers import Buffer
from plaingrad.eager.recording.duals import (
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
from plaingrad.eager.shortcuts.python_source import is_translatable, to_python
from plaingrad.errors import Error
from plaingrad.ir import Function
from plaingrad.ops.barriers import UNKNOWN_SLOPE
from plaingrad.optimize.control import simplify_control
from plaingrad.optimize.dead_code import remove_dead_code
from plaingrad.optimize.forwarding import forward_stores


def simplified(function: Function) -> Function:
    """Small arrays stay whole, as NumPy is no quicker on their elements."""
    return remove_dead_code(forward_stores(simplify_control(remove_dead_code(function))))


class Kernel:
    """Its caller silences NumPy's warnings."""

    def __init__(self, function: Function) -> None:
        self.function, body = function, function.body
        self._has_tapes = any(x.is_buffer for x in (*body.params, *body.yields))
        self._derivatives: dict[tuple[int, ...], _Derivative | None] = {}

    @cached_property
    def _run(self) -> Callable[..., Any]:
        return to_python(self.function)

    def __call__(self, inputs: list[Datum]) -> Sequence[Datum] | None:
        """The results. None if a check fails, or if the derivative is better left to the rules."""
        level, wrt = None, []
        for k, x in enumerate(inputs):
            if type(x) is Dual:
                if x.level is level:
                    wrt.append(k)
                elif level is None or x.level.born > level.born:
                    level, wrt = x.level, [k]
        if level is None:
            return self._run(*inputs)  # type: ignore[no-any-return]
        derivative = None if level.is_over else self._derivative(tuple(wrt))
        if derivative is None:
            return None
        primals, tangents = inputs.copy(), []
        for k in wrt:
            tangents.append(inputs[k].tangent)
            primals[k] = inputs[k].primal
        found = derivative.primal(primals)
        if found is None or not derivative.outputs:
            return found
        results, outs = list(found[: derivative.count]), []
        for k, kind in derivative.outputs:
            outs.append(Tangent(kind, level))
            results[k] = Dual(results[k], outs[-1])
        level.steps.append(_Call(derivative, found[derivative.count :], tangents, outs))
        return results

    def _derivative(self, wrt: tuple[int, ...]) -> _Derivative | None:
        if wrt not in self._derivatives:
            try:
                derivative = None if self._has_tapes else _Derivative(self, wrt)
            except Error:
                derivative = None
            self._derivatives[wrt] = derivative if derivative and derivative.is_fit else None
        return self._derivatives[wrt]

    def surely(self, inputs: list[Datum]) -> Sequence[Datum]:
        """For a part of a derivative, which the library cannot stand in for."""
        found = self(inputs)
        if found is not None:
            return found
        pairs = zip(inputs, self.function.body.params, strict=True)
        values = [Buffer.around(x) if param.is_buffer else to_value(x) for x, param in pairs]
        return list(map(to_datum, ir.inline(self.function, values)))


class _Derivative:
    """`primal` gives `count` results and then the residuals. The linear parts take those first."""

    def __init__(self, kernel: Kernel, wrt: Sequence[int]) -> None:
        body, self.primal, self.is_fit = kernel.function.body, kernel, True
        active = active_values(kernel.function, [body.params[k] for k in wrt])
        self.outputs: list[Any] = [(k, x.type) for k, x in enumerate(body.yields) if x in active]
        self.count = len(body.yields)
        if self.outputs:
            places = [k for k, _ in self.outputs]
            both = remove_dead_code(derive.jvp(kernel.function, wrt, places))
            self._parts = derive.split(both, len(wrt), len(places))
            self.primal = Kernel(remove_dead_code(self._parts.primal))
            # The error for an unknown slope must name the line of each call.
            is_known = all(node.op is not UNKNOWN_SLOPE for node in both.body.walk())
            self.is_fit = is_known and is_translatable(self.primal.function)

    @cached_property
    def forwards(self) -> Kernel:
        return Kernel(simplified(self._parts.linear))

    @cached_property
    def backwards(self) -> Kernel:
        return Kernel(simplified(derive.transpose(self._parts.linear, self._parts.residuals)))


class _Call:
    __slots__ = ("derivative", "inputs", "outputs", "residuals")

    def __init__(
        self, derivative: _Derivative, residuals: Any, inputs: list[Tangent], outputs: list[Tangent]
    ) -> None:
        self.derivative, self.residuals = derivative, residuals
        self.inputs, self.outputs = inputs, outputs

    def ends(self) -> tuple[Names, Names]:
        return self.inputs, self.outputs

    def push(self, sweep: Sweep) -> None:
        if given := _completed([sweep.get(x) for x in self.inputs], self.inputs):
            found = self.derivative.forwards.surely([*self.residuals, *given])
            sweep.update(zip(self.outputs, found, strict=True))

    def pull(self, sweep: Sweep) -> None:
        if given := _completed([sweep.pop(x, None) for x in self.outputs], self.outputs):
            found = self.derivative.backwards.surely([*self.residuals, *given])
            for tangent, cotangent in zip(self.inputs, found, strict=True):
                give(sweep, tangent, cotangent)


def _completed(known: list[Datum], tangents: list[Tangent]) -> list[Datum]:
    """With zeros for what is missing, or empty if all is."""
    if len(known) == 1:
        return [] if known[0] is None else known
    if all(x is None for x in known):
        return []
    return [zeros(t.type) if x is None else x for x, t in zip(known, tangents, strict=True)]
