"""The user's nest of parameters on one side, and SciPy's vector on the other."""

from __future__ import annotations

import inspect
import warnings
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from plaingrad.fitting import Function
from plaingrad.nests import Nest, ravel, stray_integers, unravel

Vector = np.ndarray[Any, Any]


class Parameters:
    def __init__(self, start: Any) -> None:
        self.start = _with_floats(start)
        self._nest = Nest(self.start)
        self.leaves = self._nest.leaves
        self.vector = ravel(self.leaves)
        if not self.vector.size:
            raise ValueError(
                f"start, of type {type(start).__name__}, has nothing to fit. Only floats, complex "
                "numbers and arrays of them are parameters: write 1.0 for 1."
            )
        if not np.isfinite(self.vector).all():
            raise ValueError(f"the start is not finite in {self.names(~np.isfinite(self.vector))}")
        if integers := list(stray_integers(self.start)):
            warnings.warn(
                f"the integers in start are held constant: {', '.join(integers)}. Write 1.0 for 1 "
                "to fit one, and pass constants in args.",
                stacklevel=4,
            )

    def names(self, flags: Vector) -> str:
        """Of the leaves that have a flag."""
        found = [f"start[{x}]" if x.isdigit() else x for x in self._nest.names_at(flags)]
        return ", ".join(found[:5]) + ", ..." * (len(found) > 5) or "the parameters"

    def nested(self, vector: Vector) -> Any:
        return unravel(np.asarray(vector, float).ravel(), self.start)

    def as_gradient(self, vector: Vector) -> Any:
        return self._nest.as_gradient(Nest(self.nested(vector)).leaves)

    def flat_gradient(self, gradient: Any, name: str) -> Vector:
        parts = []
        given = self._nest.leaves_of(gradient, name)
        for leaf, slope, place in zip(self.leaves, given, self._nest.names, strict=True):
            part = np.zeros_like(leaf) if slope is None else np.asarray(slope)
            if np.squeeze(part).shape != np.squeeze(leaf).shape:
                raise ValueError(
                    f"{name} has the shape {part.shape} for {place or 'start'}, whose shape is "
                    f"{np.shape(leaf)}"
                )
            parts.append(part.astype(complex) if np.iscomplexobj(leaf) else part)
        return ravel(parts)

    def flat_scales(self, scales: Any, name: str) -> Vector:
        """From a number for each element, leaf or branch. None is 1."""
        with suppress(TypeError, ValueError):
            if (flat := np.array(scales, float)).shape == self.vector.shape:
                return flat
        given = self._nest.leaves_of(scales, name, is_prefix=True)
        return ravel(
            np.full(np.shape(leaf), 1 if x is None else x, float).repeat(1 + np.iscomplexobj(leaf))
            for leaf, x in zip(self.leaves, given, strict=True)
        )

    def taking_vectors(self, function: Function, /, *args: Any, **kwargs: Any) -> Function:
        """A function of the user's, which is called as it is."""
        return lambda vector, *more: function(self.nested(vector), *more, *args, **kwargs)

    def result(self, found: Any, *, has_gradient_in_jac: bool) -> Result:
        """SciPy's result, or the state that it shows to a callback."""
        result = Result(found, x=self.nested(found.x))
        if has_gradient_in_jac and "grad" in found:  # trust-constr has its own use for `jac`
            result.update(constr_jac=found.jac, jac=found.grad)
        for key in ("grad", "jac") if has_gradient_in_jac else ("grad",):
            if result.get(key) is not None:
                result[key] = self.as_gradient(result[key])
        if "allvecs" in found:
            result["allvecs"] = list(map(self.nested, found.allvecs))
        return result

    def callback(self, callback: Function, *, has_gradient_in_jac: bool) -> Function:
        def shown(thing: Any) -> Any:
            if isinstance(thing, OptimizeResult):
                return self.result(thing, has_gradient_in_jac=has_gradient_in_jac)
            return self.nested(thing)

        # SciPy goes by the name of the argument.
        with suppress(ValueError):
            if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
                return lambda intermediate_result: callback(
                    intermediate_result=shown(intermediate_result)
                )
        return lambda *given: callback(*map(shown, given))


class Result(OptimizeResult):  # type: ignore[misc]
    def __repr__(self) -> str:
        """SciPy would take a dict of parameters for a result, and fail on some keys."""
        return repr(
            OptimizeResult({k: repr(x) if isinstance(x, dict) else x for k, x in self.items()})
        )


def _with_floats(start: Any) -> Any:
    """SciPy takes `0` and `[1, 2.5]` for floats. Deeper in a nest, an integer is a constant."""
    if isinstance(start, np.ndarray):
        return start.astype(float) if start.dtype.kind in "iu" else start
    if type(start) in (list, tuple) and all(isinstance(x, Real) for x in start):
        return type(start)(map(_with_floats, start))
    return float(start) if type(start) is int or isinstance(start, np.integer) else start
