"""The scheme that gives stiff equations their derivative: collocation at Radau's points.

It takes a fixed number of Newton's steps with a constant Jacobian, so it can be differentiated as
it stands. The last of them counts as an error, beside the highest term of the polynomial.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from plaingrad.library.implicit import inverse_or_nan
from plaingrad.library.probing import stop_gradient, value_and_jacobian
from plaingrad.library.registry import interpreted, native
from plaingrad.library.scipy.integrate.runge_kutta import rms
from plaingrad.library.values import as_array

STAGES, ITERATIONS = 6, 6  # An even number of stages gives only pairs of complex eigenvalues.


@native
def _tables() -> Any:
    """The nodes; what takes the changes at them to terms, and to slopes; and of the latter one
    eigenvalue of each pair, with the ways into and out of their vectors."""
    nodes = (legendre.legroots([*[0] * (STAGES - 1), -1, 1]) + 1) / 2
    powers = np.arange(1, STAGES + 1)
    to_terms = np.linalg.inv(nodes[:, None] ** powers)
    to_slopes = powers * nodes[:, None] ** (powers - 1) @ to_terms
    roots, vectors = np.linalg.eig(to_slopes)
    kept = roots.imag > 0
    ways = np.linalg.inv(vectors)[kept], 2 * vectors[:, kept]
    tables = nodes, to_terms, to_slopes, roots[kept], *ways
    return tuple(as_array(np.array(table, order="C")) for table in tables)


@interpreted
def stiff_scheme(rate: Any) -> Any:
    nodes, to_terms, to_slopes, roots, into, out_of = _tables()

    def step_from(y: Any, t: Any, h: Any) -> Any:
        jacobian = stop_gradient(h * value_and_jacobian(lambda z: rate(t, z), stop_gradient(y))[1])
        jacobian[:] = np.where(np.isfinite(jacobian), jacobian, 0)
        inverses = np.empty((len(roots), y.size, y.size), complex)
        for k in range(len(roots)):
            inverses[k] = inverse_or_nan(roots[k] * np.eye(y.size) - jacobian)

        def step(y: Any, t: Any, h: Any) -> Any:
            changes, rates = np.zeros((STAGES, y.size)), np.zeros((STAGES, y.size))
            last = np.zeros(y.size)
            for _ in range(ITERATIONS):
                for k in range(STAGES):
                    rates[k] = rate(t + nodes[k] * h, y + changes[k])
                misses = into @ (h * rates - to_slopes @ changes)
                correction = (out_of @ (inverses @ misses[:, :, None])[:, :, 0]).real
                changes += correction
                last[:] = correction[-1]
            terms = to_terms @ changes
            # Chebyshev's polynomial shows how little of the highest term the others cannot mimic.
            highest = terms[-1] / 2 ** (2 * STAGES - 1)
            return np.concatenate([y[None], terms, highest[None], last[None]])

        return step

    return SimpleNamespace(
        step_from=step_from,
        terms=STAGES + 1,
        excess_of=lambda errors: np.maximum(rms(errors[0]), rms(errors[1])),
        power=1 / STAGES,
    )
