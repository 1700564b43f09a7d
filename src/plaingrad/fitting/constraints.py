"""Constraints on a nest of parameters, as SciPy's constraints on a vector."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.optimize import BFGS, LinearConstraint, NonlinearConstraint

from plaingrad.fitting import Mode
from plaingrad.fitting.functions import Compiled, as_vector, flattened
from plaingrad.fitting.parameters import Parameters

UPPER_LIMITS = {"eq": 0.0, "ineq": np.inf}


def listed(constraints: Any) -> list[Any]:
    is_one = isinstance(constraints, dict | LinearConstraint | NonlinearConstraint)
    return [constraints] if is_one or callable(constraints) else list(constraints or ())


def on_vector(constraint: Any, parameters: Parameters, order: int, sparse: bool, mode: Mode) -> Any:
    """With the derivatives up to `order` that the user has not given."""
    if isinstance(constraint, LinearConstraint):
        return constraint
    given, args = _as_object(constraint)
    new = copy.copy(given)
    if callable(given.hess):
        new.hess = parameters.taking_vectors(given.hess)
    if callable(given.jac):
        jacobian = parameters.taking_vectors(given.jac, *args)
        new.fun = flattened(parameters.taking_vectors(given.fun, *args))
        new.jac = lambda vector: _as_matrix(jacobian(vector), parameters)
        return new
    compiled = Compiled(given.fun, as_vector, parameters, mode, *args)
    new.fun = compiled.value()
    if order >= 1:
        new.jac = compiled.jacobian(sparse)
    if order >= 2 and isinstance(given.hess, BFGS):  # which is SciPy's default
        new.hess = compiled.weighted_hessian()
    return new


def _as_object(constraint: Any) -> tuple[Any, Any]:
    """Also gives its other arguments."""
    if isinstance(constraint, NonlinearConstraint):
        return constraint, ()
    parts = constraint if isinstance(constraint, dict) else {}
    upper = UPPER_LIMITS.get(str(parts.get("type")).lower())
    if upper is None or "fun" not in parts:
        raise ValueError(
            "a constraint is a NonlinearConstraint, a LinearConstraint, or a dict with 'type' "
            f"('eq' or 'ineq') and 'fun', and not {constraint!r}"
        )
    jac = parts.get("jac") or "2-point"
    return NonlinearConstraint(parts["fun"], 0.0, upper, jac), parts.get("args", ())


def _as_matrix(jacobian: Any, parameters: Parameters) -> Any:
    """A scalar constraint's may be a gradient."""
    if hasattr(jacobian, "shape") or isinstance(jacobian, list | tuple | float):
        return jacobian
    return parameters.flat_gradient(jacobian, "the constraint's gradient")
