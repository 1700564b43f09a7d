"""Systems of equations, and fixed points."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from plaingrad.library.delegation import delegates
from plaingrad.library.implicit import (
    any_root_of,
    consult,
    differences,
    inverse_or_nan,
    root_of,
)
from plaingrad.library.outcomes import outcome
from plaingrad.library.probing import stop_gradient, value_and_jacobian
from plaingrad.library.registry import implements, interpreted, native
from plaingrad.library.scipy.optimize.scalar_roots import with_arguments

EPSILON = 2.0**-52
CONVERGED = "The solution converged."
STALLED = "The iteration is not making good progress."
OWN_OPTIONS = "col_deriv", "xtol", "maxfev", "factor"  # With any other, SciPy searches.
ROUGHLY = 1e-3  # How near to a root the methods that stop at a small residual must have come.

delegates(optimize.linear_sum_assignment)


@interpreted
def _dogleg(jacobian: Any, height: Any, weights: Any, radius: Any) -> Any:
    """Newton's step, bent towards the steepest descent until it is within the radius."""
    scaled = jacobian / weights
    newton = inverse_or_nan(scaled) @ height
    if not np.isfinite(newton).all():
        normal = scaled.T @ scaled
        newton = inverse_or_nan(normal + 1e-14 * np.eye(height.size)) @ (height @ scaled)
    step = newton
    if np.linalg.norm(newton) > radius:
        descent = height @ scaled
        corner = descent * (descent @ descent / np.sum((scaled @ descent) ** 2))
        room, way = radius**2 - corner @ corner, newton - corner
        if room > 0:
            along = corner @ way
            step = corner + way * (room / (along + np.sqrt(along**2 + room * (way @ way))))
        else:
            step = corner * (radius / np.linalg.norm(corner))
    return -step / weights


@interpreted
def _hybrid(f: Any, slopes: Any, x0: Any, xtol: Any, most_calls: Any, factor: Any) -> Any:
    """Powell's method, with the rules and the codes of MINPACK: a trust region, and a Jacobian
    that Broyden's formula keeps fresh."""
    x = stop_gradient(np.array(x0, float).reshape(-1))
    height = stop_gradient(f(x.copy()))
    if height.size != x.size:
        raise TypeError("fsolve: there is a mismatch between the input and output shape")
    most_calls = most_calls or (200 if slopes is None else 100) * (x.size + 1)
    jacobian, weights = np.zeros((x.size, x.size)), np.ones(x.size)
    radius: Any = np.float64(0)
    status, calls, moves, gains, losses, slow_steps, slow_jacobians = 0, 1, 0, 0, 0, 0, 0
    while not status:
        is_fresh = calls == 1 or losses == 2
        if is_fresh:
            if slopes is None:
                jacobian[:] = differences(f, x, 2.0**-26 * np.where(x == 0, 1, abs(x)))
                calls += x.size
            else:
                jacobian[:] = stop_gradient(np.array(slopes(x.copy()), float))
            lengths = np.sqrt((jacobian * jacobian).sum(0))
            weights[:] = np.maximum(weights, lengths) if moves else np.where(lengths, lengths, 1)
            if not moves:
                radius = factor * (np.linalg.norm(weights * x) or np.float64(1))
        size = np.linalg.norm(height)
        step = _dogleg(jacobian, height, weights, radius) if size else np.zeros(x.size)
        length, foreseen = np.linalg.norm(weights * step), height + jacobian @ step
        radius = radius if moves else min(radius, length)
        found = stop_gradient(f(x + step))
        calls += 1
        left, hoped = np.linalg.norm(found) / size, np.linalg.norm(foreseen) / size
        gain = 1 - left * left if left < 1 else -1.0
        ratio = gain / (1 - hoped * hoped) if hoped < 1 else 0.0
        gains, losses = (0, losses + 1) if ratio < 0.1 else (gains + 1, 0)
        if losses:
            radius = radius / 2
        elif abs(ratio - 1) <= 0.1:
            radius = 2 * length
        elif ratio >= 0.5 or gains > 1:
            radius = max(radius, 2 * length)
        if ratio >= 1e-4:
            x[:], height[:], moves = x + step, found, moves + 1
        slow_steps = 0 if gain >= 0.001 else slow_steps + 1
        slow_jacobians = 0 if gain >= 0.1 else slow_jacobians + is_fresh
        extent = np.linalg.norm(weights * x)
        if radius <= xtol * extent or not height.any():
            status = 1
        elif slow_steps == 10 or slow_jacobians == 5:
            status = 5 if slow_steps == 10 else 4
        elif 0.1 * max(0.1 * radius, length) <= EPSILON * extent or calls >= most_calls:
            status = 2 if calls >= most_calls else 3
        elif np.isfinite(found).all():
            jacobian += np.outer(found - foreseen, weights * weights * step / length**2)
    # Rounding may stall the search at what is a root all the same, which `root_of` checks.
    return root_of(f, x, status != 2, 10 * xtol * np.max(abs(x))), status, calls


@interpreted
def _as_vector(function: Any, dtype: Any) -> Any:
    return lambda x: np.array(function(x), dtype).reshape(-1)


def _root(f: Any, slopes: Any = None, **options: Any) -> list[Any]:
    found = optimize.root(f, jac=slopes, **options)
    counts = [found.success, *[found.get(name, 0) for name in ("status", "nfev", "nit")]]
    return [found.x, counts]


@native
def _ask_root(functions: Any, x0: Any, **options: Any) -> Any:
    return consult(_root, [(f, x0) for f in functions], [x0.dtype, int], x0=x0, **options)


@interpreted
def _by_scipy(f: Any, slopes: Any, x0: Any, method: str, tol: Any, options: Any) -> Any:
    """The solution, and SciPy's success, status and counts."""
    start = np.array(x0, complex if np.iscomplexobj(x0) else float).reshape(-1)
    functions = (f,) if slopes is None else (f, lambda x: np.array(slopes(x), float))
    x, counts = _ask_root(functions, start, method=method, tol=tol, options=options)
    x = x.reshape(start.shape)
    height = f(x.copy())

    def descent(x: Any) -> Any:
        return value_and_jacobian(lambda z: np.sum(f(z) ** 2), x)[1]

    # With more equations than unknowns, what vanishes is the slope of the sum of squares.
    residual = descent if method == "lm" and height.size > x.size else f
    return any_root_of(residual, x, counts[0] == 1, ROUGHLY * (1e-3 + np.max(abs(x)))), counts


@interpreted
def _solved(f: Any, slopes: Any, x0: Any, method: str, tol: Any, options: Any) -> Any:
    """The solution, whether it is one, the status, and how many calls and iterations it took."""
    if method != "hybr" or options.keys() - OWN_OPTIONS:
        x, counts = _by_scipy(f, slopes, x0, method, tol, options)
        return x, bool(counts[0]), int(counts[1]), int(counts[2]), int(counts[3])
    xtol = options.get("xtol", 1.49012e-8 if tol is None else tol)
    rows = (lambda x: np.transpose(slopes(x))) if slopes and options.get("col_deriv") else slopes
    x, status, calls = _hybrid(f, rows, x0, xtol, options.get("maxfev"), options.get("factor", 100))
    return x, status == 1, status, calls, 0


@implements(optimize.fsolve, staged=True)
def fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    f = _as_vector(with_arguments(func, args), float)
    slopes = None if fprime is None else with_arguments(fprime, args)
    rare = ("band", band), ("eps", epsfcn), ("diag", diag)
    options = {name: option for name, option in rare if option is not None}
    options.update(col_deriv=col_deriv, xtol=xtol, maxfev=maxfev, factor=factor)
    x, is_found, status, calls, _ = _solved(f, slopes, x0, "hybr", None, options)
    if not full_output:
        return x
    return x, {"nfev": calls, "fvec": f(x.copy())}, status, CONVERGED if is_found else STALLED


@implements(optimize.root, staged=True)
def root(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: Any = None,
    *,
    options: Any = None,
) -> Any:
    own, method = with_arguments(fun, args), method.lower()
    is_minpack = method in ("hybr", "lm")
    shape = (-1,) if is_minpack else np.shape(x0)

    def part(k: int) -> Any:
        return lambda x: own(x.reshape(shape))[k] if jac is True else own(x.reshape(shape))

    slopes = part(1) if jac is True else with_arguments(jac, args) if callable(jac) else None
    f = _as_vector(part(0), complex if np.iscomplexobj(x0) else float)
    found = _solved(f, slopes if is_minpack else None, x0, method, tol, dict(options or {}))
    x, is_found, status, calls, iterations = found
    return outcome(
        x=x.reshape(shape),
        fun=f(x.copy()),
        success=is_found,
        status=status,
        message=CONVERGED if is_found else STALLED,
        nfev=calls,
        **({} if is_minpack else {"nit": iterations}),
    )


@implements(optimize.fixed_point, staged=True)
def fixed_point(
    func: Any, x0: Any, args: Any = (), xtol: Any = 1e-8, maxiter: Any = 500, method: str = "del2"
) -> Any:
    accelerates, f = {"del2": True, "iteration": False}[method], with_arguments(func, tuple(args))
    x, steps, is_found = stop_gradient(np.asarray(x0) * 1.0), 0, False
    while not is_found:
        if steps == maxiter:
            raise RuntimeError(f"Failed to converge after {maxiter} iterations")
        ahead = stop_gradient(f(x))
        if accelerates:
            further = stop_gradient(f(ahead))
            bend = further - 2 * ahead + x
            ahead = np.where(bend != 0, x - (ahead - x) ** 2 / bend, further)[()]
        is_found = bool(np.all(abs(np.where(x != 0, (ahead - x) / x, ahead)) < xtol))
        x, steps = ahead, steps + 1
    found = any_root_of(lambda x: f(x) - x, x, True, 1e3 * xtol * np.max(abs(x)))
    return np.asarray(found) if accelerates else found
