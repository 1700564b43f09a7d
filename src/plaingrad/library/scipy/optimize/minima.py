"""Minima of functions of one variable. The derivative of one is that of a root."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from plaingrad.library.implicit import (
    depth,
    enclosed_root_of,
    follow,
    is_short,
    require_compiled,
    require_no_jump,
    slope_of,
)
from plaingrad.library.outcomes import outcome
from plaingrad.library.probing import stop_gradient, value_and_jacobian
from plaingrad.library.registry import implements, interpreted
from plaingrad.library.scipy.optimize.scalar_roots import refuse, with_arguments

# Brent's constants have these digits in SciPy, and decide where a search stops.
GROWTH, SHARE, FURTHEST = 1.618034, 0.3819660, 110.0


@interpreted
def _downhill(f: Any, a: Any, b: Any) -> Any:
    """Three points, of which the middle one is the lowest."""
    f_a, f_b = f(a), f(b)
    if f_a < f_b:
        a, b, f_a, f_b = b, a, f_b, f_a
    c = b + GROWTH * (b - a)
    f_c, steps = f(c), 0
    while f_c < f_b and steps < 1000:
        steps += 1
        p, q = (b - a) * (f_b - f_c), (b - c) * (f_b - f_a)
        w = b - ((b - c) * q - (b - a) * p) / (2e-21 if abs(q - p) < 1e-21 else 2 * (q - p))
        limit, is_between = b + FURTHEST * (c - b), (w - c) * (b - w) > 0
        is_ahead = not is_between and (w - limit) * (c - w) > 0
        if not is_between and not is_ahead:
            w = limit if (w - limit) * (limit - c) >= 0 else c + GROWTH * (c - b)
        f_w = f(w)
        if is_between and f_w < f_c:
            a, b, f_a, f_b = b, w, f_b, f_w
            break
        if is_between and f_w > f_b:
            c, f_c = w, f_w
            break
        if is_ahead and f_w < f_c:
            b, c, f_b, f_c = c, w, f_c, f_w
            is_between = True
        if is_between:
            w = c + GROWTH * (c - b)
            f_w = f(w)
        a, b, c, f_a, f_b, f_c = b, c, w, f_b, f_c, f_w
    is_valley = f_b <= min(f_a, f_c) and f_b < max(f_a, f_c) and np.isfinite(a + c)
    require_compiled(is_valley, "minimize_scalar found no valley")
    return a, b, c


@interpreted
def _narrow(f: Any, a: Any, x: Any, b: Any, rtol: Any, atol: Any, most: Any, share: Any) -> Any:
    """By parabolas through the three best points x, w and v, or else by golden sections."""
    w, v, f_x = x, x, f(x)
    f_w, f_v, step, earlier, steps = f_x, f_x, np.float64(0), np.float64(0), 0
    least = rtol * abs(x) + atol
    while abs(x - (a + b) / 2) > 2 * least - (b - a) / 2 and steps < most:
        middle = (a + b) / 2
        r, q = (x - w) * (f_x - f_v), (x - v) * (f_x - f_w)
        p = (x - v) * q - (x - w) * r
        p, q = -p if q > r else p, abs(2 * (q - r))
        if abs(earlier) > least and abs(p) < abs(q * earlier / 2) and q * (a - x) < p < q * (b - x):
            earlier, step = step, p / q
            if min(x + step - a, b - (x + step)) < 2 * least:
                step = least if middle >= x else -least
        else:
            earlier = a - x if x >= middle else b - x
            step = share * earlier
        u = x + (step if abs(step) >= least else least if step >= 0 else -least)
        f_u = f(u)
        if f_u <= f_x:
            a, b = (x, b) if u >= x else (a, x)
            v, w, x, f_v, f_w, f_x = w, x, u, f_w, f_x, f_u
        else:
            a, b = (u, b) if u < x else (a, u)
            if f_u <= f_w or w == x:
                v, w, f_v, f_w = w, u, f_w, f_u
            elif f_u <= f_v or v in (x, w):
                v, f_v = u, f_u
        least, steps = rtol * abs(x) + atol, steps + 1
    return x, bool(steps < most and f_x == f_x), steps, least


@interpreted
def _moving(height: Any, x: Any, is_found: Any, reach: Any, rounding: Any) -> Any:
    """x with the derivative of the minimum that lies within `reach` of it. That is where the slope
    vanishes, or else at a kink, where the tangents from its two sides meet. `rounding` is that of
    the height."""

    def slope(x: Any) -> Any:
        return value_and_jacobian(height, x)[1]

    def gap(x: Any) -> Any:
        total = np.float64(0)
        for step in np.array([reach, -reach]):
            there, rate = value_and_jacobian(height, x + step)
            total += np.sign(step) * (there - step * rate)
        return total

    slopes, bends = np.zeros((2, 3))
    for k in range(3):
        rate, change = value_and_jacobian(slope, x + (k - 1) * reach)
        slopes[k], bends[k] = stop_gradient(rate), stop_gradient(change)
    miss, bend, turns = slopes[1], bends[1], slopes[0] < 0 < slopes[2]
    is_kink = turns and slopes[2] - slopes[0] > 2 * reach * abs(bends).sum()
    # A minimum is flat, so rounding hides half of its digits, and more if it lies high.
    slack, is_hidden = 3 * reach + 1e-6, miss * miss < 64 * rounding * bend
    if not is_kink and (is_hidden or is_short(miss / bend, x, slack)):
        return follow(slope, x, lambda r: r / bend, is_found)
    cause = "the minimum lies at a jump or on a plateau, and no derivative says how that moves"
    require_no_jump(not is_found or turns, cause)
    return enclosed_root_of(gap, x, is_found, slack, cause)


@interpreted
def _minimum(own: Any, bracket: Any, bounds: Any, tolerance: Any, most: Any) -> Any:
    def height(x: Any) -> Any:
        return np.float64(own(x))

    def f(x: Any) -> Any:
        return stop_gradient(height(x))

    if bounds is None:
        points = [stop_gradient(1.0 * x) for x in ((0, 1) if bracket is None else bracket)]
        a, x, b = points if len(points) == 3 else _downhill(f, points[0], points[1])
        if len(points) == 3 and not f(x) < min(f(a), f(b)):
            raise ValueError("Bracketing values do not fulfill f(xb) < f(xa) and f(xb) < f(xc)")
        search = _narrow(f, min(a, b), x, max(a, b), tolerance, 1e-11, most, SHARE)
    else:
        a, b, share = (
            stop_gradient(1.0 * bounds[0]),
            stop_gradient(1.0 * bounds[1]),
            1.5 - 1.25**0.5,
        )
        if not -np.inf < a <= b < np.inf:
            raise ValueError("The bounds must be finite, and in order.")
        search = _narrow(f, a, a + share * (b - a), b, 2.2e-16**0.5, tolerance / 3, most - 1, share)
    x, is_found, steps, least = search
    if bounds is not None and min(x - a, b - x) <= 3 * least:
        x = x + slope_of(1.0 * bounds[0] if x - a < b - x else 1.0 * bounds[1])
    elif depth():
        lowest = stop_gradient(1.0 * own(x))
        x = _moving(height, x, is_found, 3 * least, np.finfo(lowest.dtype).eps * abs(lowest))
    return x, height(x), is_found, steps


@implements(optimize.minimize_scalar, staged=True)
def minimize_scalar(
    fun: Any,
    bracket: Any = None,
    bounds: Any = None,
    args: Any = (),
    method: Any = None,
    tol: Any = None,
    options: Any = None,
) -> Any:
    """Golden sections are served by Brent's method, which ends at the same minimum."""
    method, options = (
        (method or ("brent" if bounds is None else "bounded")).lower(),
        dict(options or {}),
    )
    if method not in ("brent", "golden", "bounded") or (method == "bounded") == (bounds is None):
        raise ValueError(f"Method {method} is unknown, or does not go with these bounds.")
    name, usual = ("xtol", 1.48e-8) if bounds is None else ("xatol", 1e-5)
    tolerance, most = options.pop(name, usual if tol is None else tol), options.pop("maxiter", 500)
    if options:
        refuse(f"minimize_scalar with the options {', '.join(options)}")
    x, height, is_found, steps = _minimum(
        with_arguments(fun, args), bracket, bounds, tolerance, most
    )
    return outcome(
        x=x,
        fun=height,
        success=is_found,
        status=0 if is_found else 1,
        message="Solution found." if is_found else "Maximum number of iterations exceeded",
        nit=steps + (bounds is not None),
        nfev=steps + 1,
    )


@implements(optimize.fminbound, staged=True)
def fminbound(
    func: Any, x1: Any, x2: Any, args: Any = (), xtol: Any = 1e-5, maxfun: Any = 500
) -> Any:
    return _minimum(with_arguments(func, args), None, (x1, x2), xtol, maxfun)[0]
