"""How a special function is declared. It has the name that it has in `scipy.special`."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Value
from plaingrad.ops.arithmetic import scale
from plaingrad.ops.elementwise import Elementwise, Rule
from plaingrad.ops.matrices import total
from plaingrad.ops.primitive import Tangent


class Special(Elementwise):
    """`fixed` names the leading operands, in which no derivative is known. A partial that is dear
    may be given as a function, which is called only if its operand has a tangent."""

    def __init__(self, name: str, ufunc: str, fixed: Sequence[str], **options: Any) -> None:
        def meaning(*operands: Any) -> Any:
            return getattr(importlib.import_module("scipy.special"), ufunc)(*operands)

        super().__init__(name, meaning, "f", **options)
        self.ufunc, self.fixed = ufunc, fixed

    def jvp(
        self, out: Value, operands: Sequence[Value], tangents: Sequence[Tangent], **attrs: Any
    ) -> Tangent:
        for name, tangent in zip(self.fixed, tangents, strict=False):
            if tangent is not None:
                raise NotDifferentiableError(
                    f"no derivative of scipy.special.{self.name} is known in its {name}",
                    f"Keep its {name} apart from the values that are differentiated.",
                )
        assert self.partials is not None
        terms = [
            scale(tangent, slope() if callable(slope) else slope)
            for tangent, slope in zip(tangents, self.partials(*operands, out=out), strict=True)
            if tangent is not None and slope is not None
        ]
        return total(*terms) if terms else None


def special(
    *samples: tuple[float, ...], fixed: Sequence[str] = (), cost: int = 100
) -> Callable[[Rule], Special]:
    """Declare one by its partial derivatives. It is SciPy's code, unless we have a routine."""

    def declare(rule: Rule) -> Special:
        name = rule.__name__
        symbol = f"scipy.special.cython_special.{name}"
        return Special(name, name, fixed, partials=rule, cost=cost, libm=symbol, samples=samples)

    return declare


def declared_in(*modules: ModuleType) -> list[Special]:
    """The primitives that are exactly the ufunc of their name."""
    members = [member for module in modules for member in vars(module).values()]
    return [op for op in members if isinstance(op, Special) and op.name == op.ufunc]
