"""A function of a nest, compiled as a function of one vector, with its derivatives."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

import plaingrad as pg
from plaingrad.fitting import Function, Mode
from plaingrad.fitting.parameters import Parameters, Vector
from plaingrad.nests import unravel


class Compiled:
    """`finish` makes a number or a vector of what `f` returns. Each method gives a function that
    SciPy can call, and that compiles if it does."""

    def __init__(
        self,
        f: Function,
        finish: Function,
        parameters: Parameters,
        mode: Mode,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if not callable(f):
            raise TypeError(
                f"expected a function of the parameters, not a value of type {type(f).__name__}. "
                "Pass the function itself, and its other arguments as `args`."
            )

        # Data are arguments and not closed over, so that new values need no new code.
        def on_vector(vector: Vector, start: Any, args: Any, kwargs: Any) -> Any:
            return finish(f(unravel(vector, start), *args, **kwargs))

        self._f, self._mode, self._rest = f, mode, (parameters.start, args, kwargs)
        self._on_vector = self._own(on_vector)

    def _own(self, wrapper: Function) -> Function:
        """So marked, it does not share its limited room for versions with other fits."""
        wrapper.__wrapped__ = self._f  # type: ignore[attr-defined]
        return wrapper

    def _bound(self, transformed: Function) -> Function:
        rest = self._rest
        return lambda *vectors: transformed(*vectors, *rest)

    def value(self) -> Function:
        on_vector = self._on_vector

        def beside_nothing(_: float, vector: Vector, *rest: Any) -> Any:
            return 0.0, on_vector(vector, *rest)

        # Unlike `jit`, a derivative leaves the caller's data as they were. This one costs nothing.
        run = self._bound(pg.grad(self._own(beside_nothing), has_aux=True, mode=self._mode))
        return lambda vector: run(0.0, vector)[1]

    def value_and_grad(self) -> Function:
        return self._bound(pg.value_and_grad(self._on_vector, mode=self._mode))

    def jacobian(self, sparse: bool) -> Function:
        return self._bound(pg.jacobian(self._on_vector, sparse=sparse, mode=self._mode))

    def hessian(self) -> Function:
        return self._bound(pg.hessian(self._on_vector, mode=self._mode))

    def hvp(self) -> Function:
        product = self._bound(pg.hvp(self._on_vector, mode=self._mode))
        return lambda vector, direction: product(vector, _floats(direction))

    def weighted_hessian(self) -> Function:
        """Of the results' dot product with some weights, as an operator."""
        on_vector = self._on_vector

        def weighted(vector: Vector, weights: Vector, *rest: Any) -> Any:
            return np.sum(weights * on_vector(vector, *rest))

        product = self._bound(pg.hvp(self._own(weighted), mode=self._mode))

        def operator(vector: Vector, weights: Vector) -> Any:
            x, w = vector.copy(), weights.copy()
            return LinearOperator(
                (x.size, x.size), lambda v: product(x, _floats(v), w), dtype=float
            )

        return operator

    def density(self, vector: Vector, rows: int = 32) -> float:
        """The share of the Jacobian that is not zero, going by a sample of its rows."""
        on_vector, rest = self._on_vector, self._rest
        results, pullback = pg.vjp(
            self._own(lambda vector: on_vector(vector, *rest)), vector, mode=self._mode
        )
        chosen = np.random.default_rng(0).integers(results.size, size=rows)
        return float(np.mean([pullback(np.eye(1, results.size, k)[0])[0] != 0 for k in chosen]))


def _floats(direction: Any) -> Vector:
    """SciPy's operators also pass columns, and integers."""
    return np.asarray(direction, float).ravel()


def as_number(value: Any) -> Any:
    if isinstance(value, tuple):
        raise ValueError(
            "the function to minimise must return a real scalar, and it returns a tuple. If that "
            "is the value and its gradient, pass jac=True."
        )
    if value is None or isinstance(value, (dict, str)) or np.iscomplexobj(value):
        kind = "None" if value is None else type(value).__name__
        raise ValueError(
            "the function to minimise must return a real scalar, and it returns "
            f"{'a complex number' if np.iscomplexobj(value) else kind}"
        )
    if np.ndim(value) == 0:
        return value
    if np.size(value) != 1:
        raise ValueError(
            "the function to minimise must return a real scalar, and it returns the shape "
            f"{np.shape(value)}. Sum it, or give residuals to plaingrad.least_squares."
        )
    return np.ravel(value)[0]


def as_vector(nest: Any) -> Any:
    """The numbers in a nest as `ravel` orders them, in code that can be differentiated."""
    if nest is None:
        return np.empty(0)
    if isinstance(nest, dict):
        return as_vector(list(nest.values()))
    if isinstance(nest, (tuple, list)):
        return np.concatenate([as_vector(x) for x in nest]) if nest else np.empty(0)
    if dataclasses.is_dataclass(nest):
        return as_vector([getattr(nest, field.name) for field in dataclasses.fields(nest)])
    if hasattr(nest, "__dict__") and not hasattr(nest, "shape"):
        return as_vector(vars(nest))
    flat = np.ravel(np.asarray(nest))
    return flat.astype(complex).view(float) if np.iscomplexobj(flat) else flat.astype(float)


def flattened(function: Function) -> Function:
    return lambda vector: as_vector(function(vector))
