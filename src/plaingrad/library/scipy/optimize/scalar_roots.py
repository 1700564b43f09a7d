"""Roots of functions of one variable. A search gives the root, whether it converged, and how many
iterations and calls it took."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from plaingrad.library.implicit import (
    any_root_of,
    enclosed_root_of,
    require_compiled,
    require_no_jump,
    roots_of,
)
from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import implements, interpreted, native, unsupported

XTOL, RTOL = 2e-12, 4 * 2.0**-52


@interpreted
def with_arguments(function: Any, args: Any) -> Any:
    more = args if isinstance(args, tuple) else (args,)
    return lambda x: function(x, *more)


@native
def refuse(what: str) -> None:
    raise unsupported(what)


@interpreted
def _interpolated(is_hyperbolic: bool, x: Any, f: Any, points: Any, heights: Any) -> Any:
    """The step to the zero of a curve through the best point, the one before and the far one."""
    (before, far), (f_before, f_far) = points, heights
    if before == far:
        return -f * (x - before) / (f - f_before)
    near_slope, far_slope = (f_before - f) / (before - x), (f_far - f) / (far - x)
    if is_hyperbolic:
        return -f * (f_far - f_before) / (f_far * near_slope - f_before * far_slope)
    spread = far_slope * near_slope * (f_far - f_before)
    return -f * (f_far * far_slope - f_before * near_slope) / spread


@interpreted
def close_in(method: str, f: Any, a: Any, b: Any, xtol: Any, rtol: Any, maxiter: Any) -> Any:
    """By Brent's method or by bisection. The loop also evaluates the ends, so that `f` is
    compiled once."""
    if xtol <= 0 or rtol < RTOL:
        raise ValueError("xtol or rtol too small")
    x, other, zero = stop_gradient(1.0 * a), stop_gradient(1.0 * b), np.float64(0)
    before = far = f_before = f_far = step = earlier_step = height = span = zero
    calls, is_found = 0, False
    while calls < maxiter + 2:
        height = stop_gradient(np.float64(f(float(x))))
        calls += 1
        if np.isnan(height):
            raise ValueError("The function value is NaN; solver cannot continue.")
        if calls == 1:
            before, f_before, x = x, height, other
            continue
        if calls == 2:
            span = abs(height - f_before)
            if f_before == 0 or height == 0:
                x, height, is_found = before if f_before == 0 else x, zero, True
                break
            if np.signbit(f_before) == np.signbit(height):
                raise ValueError("f(a) and f(b) must have different signs")
        if method == "bisect":
            if calls == 2:
                step = x - before
            elif height == 0 or abs(step) < xtol + rtol * abs(x):
                is_found = True
                break
            elif np.signbit(height) == np.signbit(f_before):
                before = x
            step = step / 2
            x = before + step
            continue
        if height != 0 and np.signbit(f_before) != np.signbit(height):
            far, f_far, step, earlier_step = before, f_before, x - before, x - before
        if abs(f_far) < abs(height):
            before, x, far, f_before, height, f_far = x, far, x, height, f_far, height
        least, half = (xtol + rtol * abs(x)) / 2, (far - x) / 2
        if height == 0 or abs(half) < least:
            is_found = True
            break
        trial = _interpolated(method == "brenth", x, height, (before, far), (f_before, f_far))
        is_closing = abs(earlier_step) > least and abs(height) < abs(f_before)
        if is_closing and 2 * abs(trial) < min(abs(earlier_step), 3 * abs(half) - least):
            earlier_step, step = step, trial
        else:
            earlier_step, step = half, half
        before, f_before = x, height
        x = x + (step if abs(step) > least else np.copysign(least, half))
    is_narrow = is_found and xtol + rtol * abs(x) < 1e-8 * abs(b - a)
    cause = f"{method} found a jump and not a root, and no derivative says how that moves"
    require_no_jump(not is_narrow or abs(height) <= 1e-4 * span, cause)
    return x, is_found, calls


@interpreted
def bracketed(method: str, f: Any, a: Any, b: Any, xtol: Any, rtol: Any, maxiter: Any) -> Any:
    x, is_found, calls = close_in(method, f, a, b, xtol, rtol, maxiter)
    cause = f"{method} found a jump or a flat place, and no derivative says how that moves"
    slack = 4 * (xtol + rtol * abs(x))
    root = enclosed_root_of(lambda x: np.float64(f(float(x))), x, is_found, slack, cause)
    return float(root), is_found, calls - (2 if method == "bisect" or not is_found else 1), calls


@interpreted
def _report(method: str, root: Any, is_found: Any, iterations: Any, calls: Any) -> Any:
    return SimpleNamespace(
        root=root,
        iterations=iterations,
        function_calls=calls,
        converged=is_found,
        flag="converged" if is_found else "convergence error",
        method=method,
    )


@interpreted
def _answer(method: str, search: Any, full_output: bool, disp: bool) -> Any:
    if disp and not search[1]:
        raise RuntimeError(
            f"Failed to converge after {search[2]} iterations, value is {search[0]}."
        )
    return (search[0], _report(method, *search)) if full_output else search[0]


def _bracketing(method: str) -> None:
    @implements(getattr(optimize, method), staged=True)
    def solver(
        f: Any,
        a: Any,
        b: Any,
        args: Any = (),
        xtol: Any = XTOL,
        rtol: Any = RTOL,
        maxiter: Any = 100,
        full_output: bool = False,
        disp: bool = True,
    ) -> Any:
        search = bracketed(method, with_arguments(f, args), a, b, xtol, rtol, maxiter)
        return _answer(method, search, full_output, disp)


for _method in "brentq", "brenth", "bisect":
    _bracketing(_method)


@interpreted
def _by_slopes(f: Any, slope: Any, bend: Any, x: Any, tol: Any, rtol: Any, maxiter: Any) -> Any:
    """Newton's method, or with `bend` Halley's, for a number or for each element of an array."""
    steps, calls, is_found = 0, 0, False
    while steps < maxiter and not is_found:
        height = stop_gradient(f(x))
        calls += 1
        x = x + 0 * height
        if not np.any(height):
            is_found = True
            break
        rate = stop_gradient(slope(x))
        calls, steps = calls + 1, steps + 1
        if np.ndim(x):
            require_compiled(np.all(rate), "newton met a slope of zero in an array")
        elif rate == 0:
            break
        step = height / rate
        if bend is not None:
            excess = step * stop_gradient(bend(x)) / rate / 2
            step = step / (1 - excess) if np.ndim(x) or abs(excess) < 1 else step
            calls += 1
        is_found = bool(np.all(abs(step) <= tol + rtol * abs(x)))
        x = x - step
    return x, is_found, steps, calls


@interpreted
def _by_secants(f: Any, x: Any, second: Any, tol: Any, rtol: Any, maxiter: Any) -> Any:
    if second is None:
        nudge = 2.0 ** (-52 * 0.33) if np.ndim(x) else 1e-4
        second = x * (1 + nudge) + np.where(x.real >= 0, nudge, -nudge)
    elif second == x:
        raise ValueError("x1 and x0 must be different")
    calls, is_found, before, f_before = 0, False, x, 0 * x
    while calls <= maxiter and not is_found:
        height = stop_gradient(f(x))
        calls += 1
        if calls == 1:
            before, f_before, x = x, height, stop_gradient(second) + 0 * height
            continue
        if calls == 2 and not np.ndim(x) and abs(height) < abs(f_before):
            before, x, f_before, height = x, before, height, f_before
        is_flat = height == f_before
        step = np.where(is_flat, (x - before) / 2, height * (x - before) / (height - f_before))[()]
        is_found = bool(np.all(abs(step) <= tol + rtol * abs(x)))
        before, f_before, x = x, height, x - step
        if not np.ndim(x) and is_flat:
            is_found = False
            break
    return x, is_found, calls - 1, calls


@interpreted
def _open_search(f: Any, x0: Any, x1: Any, slopes: Any, tol: Any, rtol: Any, maxiter: Any) -> Any:
    if tol <= 0 or maxiter < 1:
        raise ValueError("tol and maxiter must be positive")
    x = stop_gradient(np.asarray(x0) * 1.0)
    if slopes[0] is None:
        x, is_found, steps, calls = _by_secants(f, x, x1, tol, rtol, maxiter)
    else:
        x, is_found, steps, calls = _by_slopes(f, slopes[0], slopes[1], x, tol, rtol, maxiter)
    of = roots_of if np.ndim(x) and not np.iscomplexobj(x) else any_root_of
    return of(f, x, is_found, 4 * (tol + rtol * np.max(abs(x)))), is_found, steps, calls


@implements(optimize.newton, staged=True)
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: Any = 1.48e-8,
    maxiter: Any = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: Any = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    if np.ndim(x0) and (full_output or x1 is not None):
        refuse("newton of an array, with full_output or x1")
    slopes = [None if g is None else with_arguments(g, tuple(args)) for g in (fprime, fprime2)]
    search = _open_search(with_arguments(func, tuple(args)), x0, x1, slopes, tol, rtol, maxiter)
    if np.ndim(x0):
        require_compiled(search[1], "newton did not converge for every element of an array")
    method = "secant" if fprime is None else "newton" if fprime2 is None else "halley"
    return _answer(method, search, full_output, disp)


@implements(optimize.root_scalar, staged=True)
def root_scalar(
    f: Any,
    args: Any = (),
    method: Any = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
) -> Any:
    own = with_arguments(f, args)
    if method is None and bracket is None:
        by_slopes = "newton" if fprime2 is None else "halley"
        method = "secant" if fprime is None and x1 is not None else by_slopes
    method = (method or "brentq").lower()
    if method in ("brentq", "brenth", "bisect"):
        limits = xtol or XTOL, rtol or RTOL, maxiter or 100
        return _report(method, *bracketed(method, own, bracket[0], bracket[1], *limits))
    if method not in ("newton", "secant", "halley") or isinstance(fprime2, bool):
        refuse(f"root_scalar with method={method!r}, or with these derivatives")

    def slope(x: Any) -> Any:
        if fprime is True:
            return own(x)[1]
        if fprime is not None:
            return with_arguments(fprime, args)(x)
        step = 2.0**-26 * max(1.0, abs(x))
        return (own(x + step) - own(x)) / step

    bend = with_arguments(fprime2, args) if method == "halley" else None
    slopes, height = (None if method == "secant" else slope, bend), own
    if fprime is True:
        height = lambda x: own(x)[0]  # noqa: E731
    search = _open_search(height, x0, x1, slopes, xtol or 1.48e-8, rtol or 0.0, maxiter or 50)
    return _report(method, *search)
