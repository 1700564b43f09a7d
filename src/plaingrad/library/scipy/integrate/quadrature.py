"""Integrals of functions, by the adaptive Gauss-Kronrod rules of QUADPACK.

The pieces are chosen as shares of the interval: first for the value, and then for its derivative
along one direction (`shaken`). The rule on those pieces is differentiated in the integrand and in
the limits at once, which is Leibniz's rule.
"""

from __future__ import annotations

import warnings
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.integrate
from numpy.polynomial import legendre

from plaingrad.library.implicit import (
    consult,
    depth,
    is_eager,
    require_compiled,
    require_no_jump,
    slope_of,
    trusted_if,
    trusted_once_if,
)
from plaingrad.library.probing import shaken, stop_gradient
from plaingrad.library.registry import implements, interpreted, native
from plaingrad.library.scipy.integrate import breaks
from plaingrad.library.scipy.integrate.weights import unweighted
from plaingrad.library.scipy.optimize.scalar_roots import with_arguments
from plaingrad.library.values import as_array, known_index

MOST_PIECES = 1000
# A piece this narrow at an end means a singularity. There QUADPACK extrapolates, and we change the
# variable instead.
NARROW_AT_AN_END = 2.0**-7
# Pieces are not cut below these for the derivative's sake, or at a pole only while that helps. Its
# direction may move a singularity apart from the limit at which it lies, or open a spline's knots.
NARROW_AT_A_POLE, NARROWEST = 2.0**-4, 2.0**-24
OUTERMOST = 0.00217  # of the nodes, as a share of a piece
NAME_IT = "Name its place in points=."
COUNTS, LISTS = ("neval", "last"), ("alist", "blist", "rlist", "elist")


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
def _is_too_near_an_end(ends: Any, start: Any, width: Any) -> Any:
    """Whether half of this graded piece at an end would have a sample that rounds to the end,
    or at which a pole overflows."""
    k = int(start)
    end, span = abs(ends[k + int(start != k)]), abs(ends[k + 1] - ends[k])
    distance = 3 * (OUTERMOST * width / 2) ** 2 * (span if span < np.inf else 1.0)
    return (distance < 2.0**-52 * end + 1e-100 < np.inf) | (width < 2.0**-50 * start)


@interpreted
def _between(f: Any, ends: Any, epsabs: Any, epsrel: Any) -> Any:
    """`ends` has the limits and the break points, in order. A piece of [k, k + 1] stands for a
    piece between ends k and k + 1."""
    is_infinite, first = np.isinf(ends).any(), len(ends) - 1
    rule, count = _rules()[int(is_infinite)], 15 if is_infinite else 21

    def sample(start: Any, width: Any, is_graded: Any, _: Any = None) -> Any:
        k, heights = int(start), np.zeros(21)
        a, b = ends[k], ends[k + 1]
        for j in range(count):
            # The rest is 1 - t, but keeps its digits near the far end.
            t, weight = start - k + width * rule[0, j], 1.0
            rest = k + 1 - start - width * rule[0, j]
            if is_graded:
                t, rest, weight = t * t * (3 - 2 * t), rest * rest * (3 - 2 * rest), 6 * t * rest
            if is_infinite:
                x, stretch = b - rest / t if np.isinf(a) else a + rest / t, 1 / (t * t)
            else:
                x, stretch = a + (b - a) * t if t < rest else b - (b - a) * rest, b - a
            heights[j] = f(float(x)) * stretch * weight
        return heights

    starts, widths, areas, errors, sways, doubts, lasting_doubts = np.zeros((7, MOST_PIECES))
    following, tallest = np.zeros(MOST_PIECES, int), np.zeros(2)
    samples = np.empty((MOST_PIECES, min(depth(), 2), 21))
    is_graded, is_cut_short, filled, todo, worst = False, False, 0, 0, 0
    value, error, needed, spare, extra = np.float64(0), np.float64(0), 0, 24, 200
    while True:
        if not filled:
            starts[:first], widths[:first], filled, todo = np.arange(first), 1, first, first
            following[:first] = np.arange(1, first + 1)
        # What is to do is the newest pieces, and then the other half of the one just split.
        earlier_doubt = doubts[worst]
        for step in range(todo):
            k = filled - 1 - step if step < todo - 1 else worst
            piece = partial(sample, starts[k], widths[k], is_graded)
            if depth():
                heights, moved = shaken(piece, np.zeros(1), np.zeros(1))
                for row, each in enumerate((stop_gradient(heights), moved)[: depth()]):
                    samples[k, row], tallest[row] = each, max(tallest[row], abs(each) @ rule[1])
                sways[k] = abs(moved) @ rule[1] * widths[k]
                doubt = _estimate(moved, rule, widths[k])[1]
                is_at_pole = is_graded & breaks.is_at_end(starts[k], widths[k])
                is_vain = is_at_pole & (doubt >= 0.75 * earlier_doubt)
                doubts[k] = doubt * (widths[k] > (NARROW_AT_A_POLE if is_vain else NARROWEST))
                lasting_doubts[k] = doubt * ((widths[k] < breaks.NARROW) & ~is_at_pole)
            else:
                heights = piece()
            areas[k], errors[k] = _estimate(stop_gradient(heights), rule, widths[k])
        total, miss = areas[:filled].sum(), errors[:filled].sum()
        worst = int(errors[:filled].argmax())
        if not miss > max(epsabs, max(epsrel, 1e-13) * abs(total)):
            if not needed:
                value, error, needed = total, miss, filled
            if not depth():
                break
            # A kink is a jump of the derivative, which needs far narrower pieces.
            if widths[worst] < NARROW_AT_AN_END and miss > 1e-13 * abs(total) and spare:
                spare -= 1
            elif doubts[:filled].sum() > max(epsrel, 1e-12) * sways[:filled].sum() and extra:
                worst, extra = int(doubts[:filled].argmax()), extra - 1
            else:
                break
        if filled == MOST_PIECES:
            break
        is_at_end = breaks.is_at_end(starts[worst], widths[worst])
        is_singular = is_at_end & (widths[worst] < NARROW_AT_AN_END)
        if is_singular and not is_graded:
            is_graded, filled, worst = True, 0, 0
        elif is_singular and _is_too_near_an_end(ends, starts[worst], widths[worst]):
            errors[worst], doubts[worst], todo, is_cut_short = 0, 0, 0, is_cut_short or not needed
        else:
            widths[worst] /= 2
            starts[filled], widths[filled] = starts[worst] + widths[worst], widths[worst]
            following[filled], following[worst] = following[worst], filled
            filled, todo = filled + 1, 2
    size = abs(areas[:filled]).sum()
    is_done = (needed > 0 or miss <= 1e-11 * size) and np.isfinite(total)
    found = SimpleNamespace(value=value, error=error, is_done=is_done, is_cut_short=is_cut_short)
    found.pieces = needed if needed and is_done and not is_cut_short else 2**62
    if not depth():
        return found
    pieces = starts[:filled], widths, following
    has_jump, has_kink = breaks.find(pieces, rule[0, :count], samples, tallest)
    cause = "the integrand of quad has a jump, and no derivative says how that moves"
    require_no_jump(not (is_done and has_jump), cause, NAME_IT)
    total = np.float64(0)
    for k in range(filled):
        area = sample(starts[k], widths[k], is_graded) @ rule[1] * widths[k]
        if depth() > 1:
            cause = "the integrand of quad has a kink, which is a jump for a second derivative"
            area = trusted_once_if(~has_kink[k], area, cause, NAME_IT)
        total += area
    found.total = trusted_if(
        lasting_doubts[:filled].max() <= 1e-3 * sways[:filled].sum() + 1e-8 * size,
        total,
        total,
        "the integrand of quad has a singularity, at which its derivative has no integral",
        NAME_IT,
    )
    return found


def _quad(f: Any, warns: bool, **options: Any) -> list[Any]:
    value, error, *rest = scipy.integrate.quad(f, full_output=True, **options)
    if warns and len(rest) > 1:
        warnings.warn(rest[1], scipy.integrate.IntegrationWarning, stacklevel=1)
    counts = [len(rest) == 1, *[rest[0].get(name, 0) for name in COUNTS]]
    return [[value, error], counts, *[rest[0].get(name, []) for name in (*LISTS, "iord")]]


@native
def _ask_quad(f: Any, **options: Any) -> Any:
    return consult(_quad, [(f, 0.0)], [float, int, *[float] * len(LISTS), np.intc], **options)


@interpreted
def _unbroken(f: Any, low: Any, high: Any, points: Any) -> Any:
    """The integrand and the `ends` for `_between`."""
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
            total, side = total + f(-x if side else x), side + 1
        return total

    return integrand, ends


@interpreted
def _real_quad(f: Any, a: Any, b: Any, full_output: Any, options: Any) -> Any:
    """SciPy is asked for what we lack, and whenever it might not have converged."""
    is_reversed, weight, epsabs = b < a, options["weight"], options["epsabs"]
    low, high = (float(b), float(a)) if is_reversed else (float(a), float(b))
    if weight is None:
        found = _between(*_unbroken(f, low, high, options["points"]), epsabs, options["epsrel"])
    elif depth():
        plain = unweighted(f, low, high, weight, options["wvar"])
        found = _between(*plain, epsabs, options["epsrel"])
    if weight is None and not full_output and found.pieces <= options["limit"]:
        value, error, is_solved = found.value, found.error, np.True_
    else:
        sizes, counts, *lists = _ask_quad(f, warns=not full_output, a=low, b=high, **options)
        value, error, is_solved = sizes[0], sizes[1], counts[0] == 1
    if depth():
        # Only SciPy's extrapolation shows how much lies too near an end to be sampled.
        gap = abs(found.total - value)
        agrees = weight is None or gap <= 1e-5 * abs(value) + 1e3 * (error + epsabs)
        is_whole = not found.is_cut_short or gap <= 1e-6 * abs(value)
        value = trusted_if(
            is_solved & found.is_done & agrees & is_whole,
            value + slope_of(found.total),
            found.total,
            "quad did not converge, so its result has no derivative",
            "Raise its limit, name difficult places in points=, or check that the integral exists.",
        )
    answer = float(-value if is_reversed else value), float(error)
    if not full_output:
        return answer
    report = dict(zip((*LISTS, "iord"), lists, strict=True))
    report.update({name: int(counts[1 + k]) for k, name in enumerate(COUNTS)})
    if is_eager() and not is_solved:
        return *answer, report, "The requested accuracy has not been achieved."
    require_compiled(is_solved, "quad did not converge")
    return *answer, report


@implements(scipy.integrate.quad, staged=True)
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: Any = 0,
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
    limit: Any = 50,
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    *,
    complex_func: bool = False,
    **options: Any,
) -> Any:
    f = with_arguments(func, args)
    options.update(epsabs=epsabs, epsrel=epsrel, limit=limit, points=points)
    options.update(weight=weight, wvar=wvar)
    if not complex_func:
        return _real_quad(lambda x: float(f(x)), a, b, full_output, options)
    real = _real_quad(lambda x: float(f(x).real), a, b, full_output, options)
    imag = _real_quad(lambda x: float(f(x).imag), a, b, full_output, options)
    sign = _sign_of_reversed_complex() if b < a else 1
    answer = sign * (real[0] + 1j * imag[0]), real[1] + 1j * imag[1]
    return (*answer, {"real": real[2:], "imag": imag[2:]}) if full_output else answer


@native
def _sign_of_reversed_complex() -> int:
    """Some versions of SciPy ignore the order of the limits of a complex integral."""
    return -round(scipy.integrate.quad(complex, 2**0.5, 0, complex_func=True)[0].real)  # type: ignore[no-any-return]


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
