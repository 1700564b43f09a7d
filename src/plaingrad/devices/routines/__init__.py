"""The foreign primitives, on CuPy or on a namespace of the array API standard."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from plaingrad.devices.routines import factors, fourier, orders, systems
from plaingrad.devices.routines.namespace import Namespace, Routine
from plaingrad.errors import NotDifferentiableError
from plaingrad.ops import Foreign, barriers
from plaingrad.ops.ordering import order
from plaingrad.placement import is_cupy


def _unknown_slope(xp: Namespace, tangent: Any, *shape: int, why: Any, dtype: Any) -> Any:
    if xp.any(tangent != 0):
        raise NotDifferentiableError(*why)
    return [xp.filled(shape, 0, xp.dtypes[dtype])]


_ANYWHERE: dict[Foreign, Routine] = {
    barriers.barrier: lambda xp, x, cause, why: [x],
    barriers.UNKNOWN_SLOPE: _unknown_slope,
}


def routine_for(op: Foreign, attrs: dict[str, Any], xp: Any) -> Callable[..., Sequence[Any]] | None:
    """`op.evaluate` for arrays of `xp`, or None if only the host can do it. Integer scalars are
    given as the host's. No array may be written to: a result can be, or view, an operand."""
    routines = dict(_ANYWHERE)
    if hasattr(xp, "fft"):
        routines |= fourier.ROUTINES
    if hasattr(xp, "linalg"):
        routines |= systems.ROUTINES | factors.routines(xp.linalg)
    routine = orders.routine(attrs["rule"]) if op is order else routines.get(op)
    if routine is None:
        return None

    def run(*operands: Any) -> Sequence[Any]:
        array = next((x for x in operands if not isinstance(x, Integral)), None)
        device = None if is_cupy(xp) else getattr(array, "device", None)
        return routine(Namespace.of(xp, device), *operands, **attrs)

    return run
