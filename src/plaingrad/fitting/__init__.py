"""SciPy's optimisers over any nest of parameters, with compiled derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

__all__ = ["least_squares", "minimize"]

Function = Callable[..., Any]
Mode = Literal["auto", "native", "eager"]


def minimize(
    f: Function, start: Any, args: Any = (), *, mode: Mode = "auto", **options: Any
) -> Any:
    """Minimises the real number `f(parameters, *args)`, from the nest of parameters `start`.

    The options and the result are those of `scipy.optimize.minimize`, whose method gets the
    compiled derivatives that it uses. The default is L-BFGS-B, or SLSQP with `constraints`.
    `result.x` and `result.jac` have the structure of `start`, as have the parameters that a
    callback or a constraint gets.

    `bounds` is like `start`, or a dict of some of its keys or fields, with a pair `(low, high)`
    for each leaf or branch. A limit is None, a number or an array. A flat array may also have
    SciPy's list of pairs or `Bounds`.

    With `jac=True`, or if `f.gives_gradient` is True, `f` is called as it is, and returns the value
    and a gradient like `start`.
    """
    from plaingrad.fitting.minima import find_minimum

    return find_minimum(f, start, args, mode, **options)


def least_squares(
    residuals: Function,
    start: Any,
    args: Any = (),
    *,
    sparse: bool | None = None,
    mode: Mode = "auto",
    **options: Any,
) -> Any:
    """Minimises the sum of squares of `residuals(parameters, *args)`, from the nest `start`.

    The residuals are any nest of real or complex arrays. The options and the result are those of
    `scipy.optimize.least_squares`, which gets a compiled Jacobian. By default that is `sparse`
    where the problem is large and most of its entries are zero.

    `result.x` and `result.grad` have the structure of `start`. `result.fun` is one real vector, and
    `result.jac` a matrix with a column for each number in `start`. `bounds` is as for `minimize`,
    or SciPy's `(lows, highs)`, and `x_scale` may be a nest like `start`.
    """
    from plaingrad.fitting.squares import fit_squares

    return fit_squares(residuals, start, args, sparse, mode, **options)
