"""An integral with one of the weights of `quad`, as a plain one. It gives only the derivative."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plaingrad.library.probing import stop_gradient
from plaingrad.library.registry import interpreted


@interpreted
def _wave(f: Any, a: Any, b: Any, wave: Any, frequency: Any) -> Any:
    """An endless wave is faded out so smoothly that what is lost cancels."""
    is_endless = math.isinf(a) or math.isinf(b)
    reach = 11 / stop_gradient(abs(frequency)) if frequency else np.float64(np.inf)
    near = stop_gradient(b if math.isinf(a) else a)

    def integrand(x: Any) -> Any:
        fade = math.erfc(abs(x - near) / reach - 6) / 2 if is_endless else 1.0
        return f(x) * wave(frequency * x) * fade

    low, high = near - 12 * reach if math.isinf(a) else a, near + 12 * reach if math.isinf(b) else b
    return integrand, np.array([low, high])


@interpreted
def _powers(f: Any, a: Any, b: Any, weight: str, powers: Any) -> Any:
    """Each half is seen from its end, in a variable that makes the power there harmless."""
    alpha, beta = powers

    def integrand(v: Any) -> Any:
        total, side = 0.0, 0
        while side < 2:
            own, other = (beta, alpha) if side else (alpha, beta)
            order = stop_gradient(max(1.0, 4 / (own + 1)))
            log_near = np.log((b - a) / 2) + order * np.log(v)
            near = np.exp(log_near)
            far = b - a - near
            height = f(b - near if side else a + near) * far**other
            if weight in ("alg-loga", "alg-log"):
                height *= np.log(far) if side else log_near
            if weight in ("alg-logb", "alg-log"):
                height *= log_near if side else np.log(far)
            total, side = total + height * np.exp((own + 1) * log_near) * order / v, side + 1
        return total

    return integrand, np.array([0.0, 1.0])


@interpreted
def _principal_value(f: Any, a: Any, b: Any, pole: Any) -> Any:
    is_inside = a < pole < b
    residue = f(pole) if is_inside else 0.0
    rest = residue * np.log(abs((b - pole) / (pole - a))) / (b - a)
    ends = np.array([a, pole if is_inside else (a + b) / 2, b])
    return lambda x: (f(x) - residue) / (x - pole) + rest, ends


@interpreted
def unweighted(f: Any, a: Any, b: Any, weight: str, wvar: Any) -> Any:
    """The integrand, and its limits with any break points between them."""
    if weight in ("cos", "sin"):
        return _wave(f, a, b, np.cos if weight == "cos" else np.sin, 1.0 * wvar)
    if weight == "cauchy":
        return _principal_value(f, a, b, float(wvar))
    return _powers(f, a, b, weight, (float(wvar[0]), float(wvar[1])))
