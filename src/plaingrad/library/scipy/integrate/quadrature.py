"""Integrals of functions, by the adaptive Gauss-Kronrod rules of QUADPACK.

The pieces are chosen with no derivative, as shares of the interval. The rule on those pieces is
then differentiated, in the integrand and in the limits at once.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import scipy.integrate
from numpy.polynomial import legendre

from plaingrad.library.implicit import depth, require_compiled, require_no_jump
from plaingrad.library.jacobians import stop_gradient
from plaingrad.library.registry import implements, interpreted, native
from plaingrad.library.values import as_array, known_index

MOST_PIECES = 1000
# A piece this narrow at an end means a singularity. There QUADPACK extrapolates, and we change the
# variable instead.
NARROW_AT_AN_END = 2.0**-7
NARROW_AT_A_JUMP = 2.0**-14


@cache
def _kronrod(n: int) -> Any:
    """On [0, 1]: the nodes, their weights, and the weights of the Gauss rule among them."""
    gauss, gauss_weights = legendre.leggauss(n)
    points, weights = legendre.leggauss(2 * n + 2)
    table = legendre.legvander(points, n + 1)
    # The new nodes are the roots of what is orthogonal to P[n] times each lower polynomial.
    products = (table[:, : n + 1].T * table[:, n] * weights) @ table
    stieltjes = np.append(np.linalg.solve(products[:, :-1], -products[:, -1]), 1)
    nodes = np.sort(np.append(gauss, legendre.legroots(stieltjes).real))
    rule = np.zeros((3, 21))
    rule[0, : 2 * n + 1], rule[2, 1 : 2 * n : 2] = (nodes + 1) / 2, gauss_weights / 2
    rule[1, : 2 * n + 1] = np.linalg.inv(legendre.legvander(nodes, 2 * n))[0]
    return rule


@native
def _rules() -> Any:
    return as_array(np.array([_kronrod(10), _kronrod(7)]))


@interpreted
def _estimate(heights: Any, rule: Any, width: Any) -> Any:
    """The integral over a piece, and QUADPACK's guess at its error."""
    mean = heights @ rule[1]
    spread, error = abs(heights - mean) @ rule[1], abs(mean - heights @ rule[2])
    if spread != 0:
        error = spread * min(1.0, (200 * error / spread) ** 1.5)
    return mean * width, max(error, 50 * 2.0**-52 * (abs(heights) @ rule[1])) * width


@interpreted
def _between(f: Any, ends: Any, epsabs: Any, epsrel: Any) -> Any:
    """`ends` has the limits and the break points, in order. A piece of [k, k + 1] stands for a
    piece between ends k and k + 1."""
    is_infinite, first = np.isinf(ends).any(), len(ends) - 1
    rule, count = _rules()[int(is_infinite)], 15 if is_infinite else 21

    def sample(start: Any, width: Any, is_graded: Any) -> Any:
        k, heights = int(start), np.zeros(21)
        a, b = ends[k], ends[k + 1]
        for j in range(count):
            t, weight = start - k + width * rule[0, j], 1.0
            if is_graded:
                t, weight = t * t * (3 - 2 * t), 6 * t * (1 - t)
            x, stretch = a + (b - a) * t, b - a
            if is_infinite:
                x, stretch = b - (1 - t) / t if np.isinf(a) else a + (1 - t) / t, 1 / (t * t)
            heights[j] = f(float(x)) * stretch * weight
        return heights

    starts, widths, areas, errors, leaps = np.empty((5, MOST_PIECES))
    is_graded, filled, todo, worst, tallest, spare = False, 0, 0, 0, 0.0, 24
    while True:
        if not filled:
            starts[:first], widths[:first], filled, todo = np.arange(first), 1, first, first
        # What is to do is the newest pieces, and then the other half of the one just split.
        for step in range(todo):
            k = filled - 1 - step if step < todo - 1 else worst
            heights = stop_gradient(sample(starts[k], widths[k], is_graded))
            areas[k], errors[k] = _estimate(heights, rule, widths[k])
            changes = abs(heights[1:count] - heights[: count - 1])
            leaps[k] = changes.max() if changes.max() > 0.9 * changes.sum() else 0
            tallest = max(tallest, abs(areas[k]) / widths[k])
        total, error = areas[:filled].sum(), errors[:filled].sum()
        worst = int(errors[:filled].argmax())
        if not error > max(epsabs, max(epsrel, 1e-13) * abs(total)):
            # A kink is a jump of the derivative, which needs far narrower pieces.
            spare -= 1
            is_kink = widths[worst] < NARROW_AT_AN_END and error > 1e-13 * abs(total)
            if not depth() or not is_kink or spare < 0:
                break
        if filled == MOST_PIECES:
            break
        is_at_end = starts[worst] % 1 == 0 or (starts[worst] + widths[worst]) % 1 == 0
        if is_at_end and widths[worst] < NARROW_AT_AN_END and not is_graded:
            is_graded, filled, worst = True, 0, 0
        else:
            widths[worst] /= 2
            starts[filled], widths[filled] = starts[worst] + widths[worst], widths[worst]
            filled, todo = filled + 1, 2
    is_done = filled < MOST_PIECES or error <= 1e-11 * abs(areas[:filled]).sum()
    require_compiled(is_done and np.isfinite(total), "quad did not converge")
    if not depth():
        return float(total), float(error)
    total, is_smooth = 0.0, True
    for k in range(filled):
        total += sample(starts[k], widths[k], is_graded) @ rule[1] * widths[k]
        is_inside = starts[k] % 1 != 0 and (starts[k] + widths[k]) % 1 != 0
        if is_inside and widths[k] < NARROW_AT_A_JUMP and leaps[k] > 1e-3 * tallest:
            is_smooth = False
    cause = "the integrand of quad has a jump, and no derivative says how that moves"
    require_no_jump(is_smooth, cause, "Name its place in points=.")
    return float(total), float(error)


@implements(scipy.integrate.quad, staged=True)
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    *,
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
    limit: Any = 50,
    points: Any = None,
) -> Any:
    """Where SciPy would stop at `limit` and warn, we go on."""
    more, is_reversed = args if isinstance(args, tuple) else (args,), b < a
    low, high = (float(b), float(a)) if is_reversed else (float(a), float(b))
    ends = np.array([low, high])
    if points is not None:
        if np.isinf(ends).any():
            raise ValueError("Infinity inputs cannot be used with break points.")
        inner = np.sort(np.array(points, float))
        ends = np.concatenate([ends[:1], inner[(inner > low) & (inner < high)], ends[1:]])
    is_whole_line = low == -np.inf and high == np.inf
    if is_whole_line:
        ends[0] = 0

    def integrand(x: Any) -> Any:
        total, side = 0.0, 0
        while side <= is_whole_line:
            total, side = total + float(func(-x if side else x, *more)), side + 1
        return total

    area, error = _between(integrand, ends, epsabs, epsrel)
    return -area if is_reversed else area, error


@implements(scipy.integrate.dblquad, staged=True)
def dblquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
) -> Any:
    def across(x: Any) -> Any:
        low, high = [limit(x) if callable(limit) else limit for limit in (gfun, hfun)]
        return scipy.integrate.quad(func, low, high, (x, *args), epsabs=epsabs, epsrel=epsrel)[0]

    return scipy.integrate.quad(across, a, b, epsabs=epsabs, epsrel=epsrel)


@native
def _gauss(n: Any) -> Any:
    return as_array(np.array(legendre.leggauss(known_index(n, "the order of fixed_quad"))))


@implements(scipy.integrate.fixed_quad, staged=True)
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: Any = 5) -> Any:
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gaussian quadrature is only available for finite limits.")
    nodes, weights = _gauss(n)
    return (b - a) / 2 * np.sum(weights * func((b - a) * (nodes + 1) / 2 + a, *args), axis=-1), None
