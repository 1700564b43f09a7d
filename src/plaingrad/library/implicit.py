"""The derivative of what a solver found, by the implicit function theorem.

The search itself is not differentiated. From its result we take steps `x - (f(x) - f0) / J`, in
which f0 and J are constants. They leave the value as it is, and each makes one more order of its
derivatives right.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import ArrayType, Value
from plaingrad.library.algebra import elimination
from plaingrad.library.derivatives import Rule, Values, differentiator
from plaingrad.library.effects import Deferred
from plaingrad.library.probing import on_values, stop_gradient, value_and_jacobian
from plaingrad.library.registry import interpreted, native
from plaingrad.library.values import result, value_of
from plaingrad.ops import barriers, matrices, solves

# At a true solution, one more step of Newton's is far shorter than this share of it.
LONGEST_STEP = 1e-5


@native
def depth() -> int:
    """How many derivatives are being taken."""
    return differentiator().depth


@native
def is_eager() -> bool:
    # Asking for the depth keeps the eager tier from staging the answer into a recipe.
    return differentiator().depth >= 0 and ir.current().is_eager


@native
def require_compiled(holds: Any, cause: str) -> None:
    ops.give_up_unless(value_of(holds), cause)


def consult(
    solver: Any, callbacks: Sequence[tuple[Any, ...]], dtypes: Sequence[Any], **options: Any
) -> list[Any]:
    """The arrays of `solver(*functions, **options)`, flat and with no derivative. It runs as plain
    Python. A callback is one of our functions, and then values like its arguments."""
    call = Deferred(partial, [solver], options)
    found = differentiator().consult(
        lambda contents, functions: call(*contents)(*functions),
        list(map(value_of, call.tracers)),
        [(on_values(f, like), list(map(value_of, like))) for f, *like in callbacks],
        list(map(np.dtype, dtypes)),
    )
    return list(map(result, found))


@native
def inverse_or_nan(matrix: Any) -> Any:
    a = value_of(matrix)
    is_small, unit = elimination.is_small(a, a.shape[0]), matrices.unit(ArrayType(a.dtype, a.shape))
    found, is_regular = (elimination.solve if is_small else solves.try_solve.emit)(a, unit)
    return result(ops.where(is_regular, found, np.nan))


@interpreted
def differences(f: Any, x: Any, steps: Any) -> Any:
    """A Jacobian that is good enough to steer by, of a function from vectors to like vectors."""
    heights = np.empty((x.size + 1, x.size))
    for k in range(x.size + 1):
        heights[k] = stop_gradient(f(stop_gradient(x + steps * (np.arange(x.size) == k))))
    return (heights[:-1] - heights[-1]).T / steps


@native
def trusted_if(holds: Any, x: Any, suspect: Any, cause: str, advice: str = "") -> Any:
    """x. Unless `holds`, it is an error to need its derivative in what moves `suspect`."""
    why, own, other = barriers.reason(cause, advice), value_of(x), value_of(suspect)

    def barred() -> list[Value]:
        return [barriers.barrier(own, other, why=why)]

    return result(ir.branch(value_of(holds), lambda: [own], barred)[0])


@native
def trusted_once_if(holds: Any, x: Any, cause: str, advice: str) -> Any:
    """x. Unless `holds`, it is an error to need its second derivative."""
    why, own = barriers.reason(cause, advice), value_of(x)

    def forward(inputs: Values) -> tuple[Values, Values]:
        return inputs, [barriers.barrier(ir.const(1, own.dtype), inputs[0], why=why)]

    def scaled(factors: Values, slopes: Values) -> Values:
        return [factors[0] * slopes[0]]

    def barred() -> Values:
        return differentiator().apply_rule(Rule("once", forward, scaled, scaled), [own])

    return result(ir.branch(value_of(holds), lambda: [own], barred)[0])


@native
def require_no_jump(holds: Any, cause: str, advice: str = "") -> None:
    """A comparison has no derivative, so nothing shows whether a jump moves with the variables."""
    if differentiator().depth:
        why = barriers.reason(cause, advice)
        ops.check_that(value_of(holds), ops.Failure(lambda: NotDifferentiableError(*why), "jump"))


@native
def slope_of(x: Any) -> Any:
    """Zero, with the derivative of x, if that is finite."""
    value = value_of(x)
    return result(ops.where(ops.absolute(value) < np.inf, value - ops.stop_gradient(value), 0))


@interpreted
def is_short(step: Any, x: Any, slack: Any) -> Any:
    """Whether Newton's step from x shows that to be a simple root."""
    return np.all(abs(step) <= slack + 1e-12 + LONGEST_STEP * np.max(abs(x), initial=0))


@interpreted
def follow(residual: Any, x: Any, divide: Any, is_root: Any) -> Any:
    """`divide` applies the inverse of the Jacobian at x."""
    for _ in range(depth()):
        miss = residual(x)
        x = trusted_if(
            is_root,
            x - np.where(is_root, divide(slope_of(miss)), 0),
            miss,
            "a solver did not reach a simple root, so its result has no derivative",
            "Start it closer to the solution, or allow it more iterations.",
        )
    residual(x)  # so that what the callback keeps of its last call has a derivative too
    return x


@interpreted
def root_of(residual: Any, found: Any, is_found: Any, slack: Any) -> Any:
    """`found` is a real number or vector at which `residual` vanishes, to within `slack`."""
    x = stop_gradient(found)
    if not depth():
        return x
    miss, jacobian = value_and_jacobian(residual, x)
    jacobian = stop_gradient(jacobian)
    inverse = inverse_or_nan(jacobian) if np.ndim(x) else None

    def divide(r: Any) -> Any:
        return r / jacobian if inverse is None else inverse @ r

    return follow(residual, x, divide, is_found & is_short(divide(miss), x, slack))


@interpreted
def enclosed_root_of(residual: Any, x: Any, is_found: Any, slack: Any, cause: str) -> Any:
    """The same for a constant number that a search has closed in on from both sides. What is no
    root is then a jump, whose residual need not depend on what moves it."""
    if not depth():
        return x
    miss, slope = value_and_jacobian(residual, x)
    slope = stop_gradient(slope)
    require_no_jump(not is_found or is_short(miss / slope, x, slack), cause)
    return follow(residual, x, lambda r: r / slope, is_found)


@interpreted
def roots_of(residual: Any, found: Any, is_found: Any, slack: Any) -> Any:
    """The same for an array of numbers that are each the root of their own element."""
    x = stop_gradient(found)
    if not depth():
        return x
    # Two directions show the diagonal of the Jacobian, and that there is nothing else in it.
    uneven = np.cos(np.arange(x.size)).reshape(x.shape)
    miss, both = value_and_jacobian(lambda s: residual(x + s[0] + s[1] * uneven), np.zeros(2))
    both = stop_gradient(both)
    diagonal = both[..., 0]
    is_found = is_found & np.all(abs(both[..., 1] - uneven * diagonal) <= 1e-9 * abs(diagonal))
    return follow(
        residual, x, lambda r: r / diagonal, is_found & is_short(miss / diagonal, x, slack)
    )


@interpreted
def any_root_of(residual: Any, found: Any, is_found: Any, slack: Any) -> Any:
    """The same for any shape, real or complex."""
    shape, is_complex = np.shape(found), np.iscomplexobj(found)
    if not shape and not is_complex:
        return root_of(residual, found, is_found, slack)

    def packed(z: Any) -> Any:
        flat = np.ravel(z)
        return np.concatenate([flat.real, flat.imag]) if is_complex else flat

    def unpacked(flat: Any) -> Any:
        halves = flat.reshape((2 if is_complex else 1, *shape))
        return halves[0] + 1j * halves[1] if is_complex else halves[0]

    return unpacked(
        root_of(lambda x: packed(residual(unpacked(x))), packed(found), is_found, slack)
    )
