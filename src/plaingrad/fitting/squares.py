"""`least_squares`, with a dense or a sparse Jacobian."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from plaingrad.bounds import flat_bounds
from plaingrad.fitting import Function, Mode
from plaingrad.fitting.functions import Compiled, as_vector, flattened
from plaingrad.fitting.parameters import Parameters, Vector

# SciPy's dense step is the better one, but its SVD takes rows * columns**2 operations.
LEAST_SPARSE_WORK, LEAST_SPARSE_COLUMNS, MOST_SPARSE_DENSITY = 1e9, 100, 0.1
# With SciPy's own limits, the sparse step is too rough for a differential equation on a grid.
LSMR_TOLERANCE, LSMR_STEPS_PER_COLUMN = 1e-10, 10


def fit_squares(
    residuals: Function, start: Any, args: Any, sparse: bool | None, mode: Mode, /, **options: Any
) -> Any:
    parameters, kwargs = Parameters(start), options.pop("kwargs", None) or {}
    args = args if isinstance(args, tuple | list) else (args,)
    options["bounds"] = _bounds(parameters, options.get("bounds"))
    if not isinstance(options.get("x_scale"), str | None):
        options["x_scale"] = parameters.flat_scales(options["x_scale"], "x_scale")
    if callback := options.pop("callback", None):
        options["callback"] = parameters.callback(callback, has_gradient_in_jac=False)
    if callable(jac := options.get("jac")):
        function = flattened(parameters.taking_vectors(residuals, *args, **kwargs))
        options["jac"] = _given_jacobian(parameters.taking_vectors(jac, *args, **kwargs), start)
    else:
        compiled = Compiled(residuals, as_vector, parameters, mode, *args, **kwargs)
        function = compiled.value()
        if not isinstance(jac, str):
            first = function(parameters.vector)
            _require_residuals(first)
            if is_sparse := _is_sparse(compiled, parameters.vector, first.size, sparse, options):
                given_options = options.get("tr_options") or {}
                options["tr_options"] = _lsmr_options(parameters.vector.size) | given_options
            options["jac"] = _finite_jacobian(compiled, parameters, is_sparse)
    is_trf = options.get("method", "trf") == "trf"
    vector = _off_the_bounds(parameters.vector, *options["bounds"]) if is_trf else parameters.vector
    found = optimize.least_squares(function, vector, **options)
    return parameters.result(found, has_gradient_in_jac=False)


def _bounds(parameters: Parameters, bounds: Any) -> tuple[Vector, Vector]:
    low, high = flat_bounds(parameters.start, bounds, "sides")
    if (are_equal := low == high).any():
        raise ValueError(
            f"the lower and upper bounds of {parameters.names(are_equal)} are equal, which "
            "least_squares does not allow. Pass a constant in `args`."
        )
    if (is_outside := (parameters.vector < low) | (parameters.vector > high)).any():
        raise ValueError(f"the start is outside the bounds of {parameters.names(is_outside)}")
    return low, high


def _off_the_bounds(vector: Vector, low: Vector, high: Vector) -> Vector:
    """From zeros on a bound, trf steps 1e-10 inside, takes that for its radius, and stops."""
    if vector.any():
        return vector
    step = 1e-3 * np.minimum(high - low, 1)
    return np.where(low == 0, step, np.where(high == 0, -step, 0))


def _given_jacobian(jacobian: Function, start: Any) -> Function:
    def matrix(vector: Vector) -> Any:
        found = jacobian(vector)
        # For a list of parameters, a list may be of rows or of columns.
        if not (hasattr(found, "shape") or isinstance(start, np.ndarray | float)):
            raise TypeError(
                "jac must return one array, with a row for each residual. Leave jac out, and "
                "plaingrad finds the Jacobian."
            )
        return found

    return matrix


def _is_sparse(
    compiled: Compiled, vector: Vector, rows: int, wish: bool | None, options: dict[str, Any]
) -> bool:
    has_pattern = options.pop("jac_sparsity", None) is not None
    if options.get("method") == "lm" or options.get("tr_solver") == "exact":
        if wish:
            raise ValueError("method='lm' and tr_solver='exact' need a dense Jacobian, not sparse")
        return False
    if wish is not None:
        return wish
    is_large = vector.size >= LEAST_SPARSE_COLUMNS and rows * vector.size**2 >= LEAST_SPARSE_WORK
    return has_pattern or (is_large and compiled.density(vector) <= MOST_SPARSE_DENSITY)


def _lsmr_options(columns: int) -> dict[str, float]:
    steps = LSMR_STEPS_PER_COLUMN * columns
    return {"atol": LSMR_TOLERANCE, "btol": LSMR_TOLERANCE, "maxiter": steps}


def _finite_jacobian(compiled: Compiled, parameters: Parameters, sparse: bool) -> Function:
    jacobian = compiled.jacobian(sparse)

    def finite_jacobian(vector: Vector) -> Any:
        matrix = jacobian(vector)
        if not np.isfinite(matrix.data if sparse else matrix).all():
            raise ValueError(
                "the slope of the residuals is not finite for "
                f"{parameters.names(~np.isfinite(abs(matrix).sum(axis=0)))}. Start elsewhere, or "
                "give bounds that keep away from that point."
            )
        return matrix

    return finite_jacobian


def _require_residuals(first: Vector) -> None:
    if not first.size:
        raise ValueError("the function returns no residuals")
    if (wrong := np.flatnonzero(~np.isfinite(first))).size:
        raise ValueError(
            f"{wrong.size} of the {first.size} residuals are not finite at the start: number "
            f"{wrong[0]} is {first[wrong[0]]}. Look for gaps in the data, or start elsewhere."
        )
