"""`minimize`: what each of SciPy's methods is given."""

from __future__ import annotations

import inspect
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from plaingrad.bounds import flat_bounds
from plaingrad.fitting import Function, Mode, constraints
from plaingrad.fitting.functions import Compiled, as_number
from plaingrad.fitting.parameters import Parameters, Vector


class Method(NamedTuple):
    uses: str = ""  # the derivatives, by SciPy's names
    takes: str = ""


METHODS = {
    "nelder-mead": Method(takes="bounds"),
    "powell": Method(takes="bounds"),
    "cobyla": Method(takes="bounds constraints"),
    "cobyqa": Method(takes="bounds constraints"),
    "cg": Method("jac"),
    "bfgs": Method("jac"),
    "l-bfgs-b": Method("jac", "bounds"),
    "tnc": Method("jac", "bounds"),
    "slsqp": Method("jac", "bounds constraints"),
    "newton-cg": Method("jac hessp"),
    "trust-ncg": Method("jac hessp"),
    "trust-krylov": Method("jac hessp"),
    "trust-constr": Method("jac hessp", "bounds constraints"),
    "dogleg": Method("jac hess"),
    "trust-exact": Method("jac hess"),
}
CUSTOM = Method("jac hessp", "bounds constraints")
ARGUMENTS = frozenset(inspect.signature(optimize.minimize).parameters)
# For the default method. Exact gradients can go further than SciPy's own tolerances ask.
DEFAULT_FTOL, DEFAULT_GTOL = 1e-12, 1e-8


def find_minimum(f: Function, start: Any, args: Any, mode: Mode, /, **options: Any) -> Any:
    parameters, args = Parameters(start), args if isinstance(args, tuple) else (args,)
    if key := min(options.keys() - ARGUMENTS, default=None):
        raise TypeError(
            f"minimize has no argument {key!r}. As in SciPy, a method's own settings go in a dict: "
            f"options={{{key!r}: ...}}"
        )
    options = {key: option for key, option in options.items() if option is not None}
    if bounds := _bounds(parameters, options.pop("bounds", None)):
        options["bounds"] = bounds
    if given := constraints.listed(options.pop("constraints", None)):
        options["constraints"] = given
    is_default = not options.keys() & {"method", "constraints", "tol"}
    name, uses = _choose_method(options)
    if given:
        order = 2 if name == "trust-constr" else int("jac" in uses)
        sparse = bool(options.get("options", {}).get("sparse_jacobian"))
        options["constraints"] = [
            constraints.on_vector(x, parameters, order, sparse, mode) for x in given
        ]
    if "callback" in options:
        options["callback"] = parameters.callback(options["callback"], has_gradient_in_jac=True)
    first = np.clip(parameters.vector, bounds.lb, bounds.ub) if bounds else parameters.vector
    objective = _Objective(_function(f, parameters, args, mode, uses, options), parameters, first)
    is_walled = name == "l-bfgs-b" and options["jac"] is True
    if is_default and is_walled:
        ftol = max(DEFAULT_FTOL, objective.rounding)
        options["options"] = {"ftol": ftol, "gtol": DEFAULT_GTOL, **options.get("options", {})}
    found = optimize.minimize(objective.walled_in if is_walled else objective, first, **options)
    if objective.has_met_wall:
        found.fun, found.jac = objective(found.x)
    return parameters.result(found, has_gradient_in_jac=True)


def _bounds(parameters: Parameters, bounds: Any) -> Any:
    low, high = flat_bounds(parameters.start, bounds, "pairs")
    if np.all((low == -np.inf) & (high == np.inf)):
        return None
    return optimize.Bounds(low, high, np.ravel(getattr(bounds, "keep_feasible", False)))


def _choose_method(options: dict[str, Any]) -> tuple[str, list[str]]:
    """Its name, and the derivatives that it uses."""
    given = options.setdefault("method", "SLSQP" if "constraints" in options else "L-BFGS-B")
    name = str(given).lower()
    method = CUSTOM if callable(given) else METHODS.get(name)
    if method is None:
        raise ValueError(f"unknown method {given!r}. The methods are {', '.join(METHODS)}.")
    for limit in "bounds", "constraints":
        if limit in options and limit not in method.takes:
            able = ", ".join(key for key, other in METHODS.items() if limit in other.takes)
            raise ValueError(f"the method {given!r} would ignore the {limit}. Use one of {able}.")
    return name, method.uses.split()


def _function(
    f: Function,
    parameters: Parameters,
    args: tuple[Any, ...],
    mode: Mode,
    uses: list[str],
    options: dict[str, Any],
) -> Function:
    """The function for SciPy to call. Its derivatives are put among the options."""
    jac = True if getattr(f, "gives_gradient", False) is True else options.get("jac")
    options["jac"] = (jac if isinstance(jac, str) else True) if "jac" in uses else None
    gives_both = options["jac"] is True
    _adapt_given_hessians(parameters, args, options)
    if jac is True or callable(jac):
        return _uncompiled(f, jac, parameters, args, gives_both)
    compiled = Compiled(f, as_number, parameters, mode, *args)
    if not options.keys() & {"hess", "hessp"}:
        if "hessp" in uses:
            options["hessp"] = compiled.hvp()
        if "hess" in uses:
            options["hess"] = compiled.hessian()
    return compiled.value_and_grad() if gives_both else compiled.value()


def _adapt_given_hessians(
    parameters: Parameters, args: tuple[Any, ...], options: dict[str, Any]
) -> None:
    if callable(options.get("hess")):
        options["hess"] = parameters.taking_vectors(options["hess"], *args)
    if "hessp" in options:
        product = parameters.taking_vectors(options["hessp"], *args)
        options["hessp"] = lambda vector, direction: parameters.flat_gradient(
            product(vector, parameters.as_gradient(direction)), "the result of hessp"
        )


def _uncompiled(
    f: Function, jac: Any, parameters: Parameters, args: tuple[Any, ...], gives_both: bool
) -> Function:
    function = parameters.taking_vectors(f, *args)

    def call(vector: Vector) -> Any:
        value, gradient = function(vector), None
        if jac is True:
            if not (isinstance(value, tuple | list) and len(value) == 2):
                raise TypeError(
                    "with jac=True the function must return a pair (value, gradient). Leave jac "
                    "out, and plaingrad finds the gradient."
                )
            value, gradient = value
        elif gives_both:
            gradient = jac(parameters.nested(vector), *args)
        value = as_number(value)
        return (value, parameters.flat_gradient(gradient, "the gradient")) if gives_both else value

    return call


class _Objective:
    """A function that is finite at the point `first`, where it is called only once."""

    def __init__(self, function: Function, parameters: Parameters, first: Vector) -> None:
        self._function, self._first = function, first
        self._pending = found = function(first)
        value, gradient = found if isinstance(found, tuple) else (found, 0.0)
        advice = "Start elsewhere, or let plaingrad.check_grad find the line where that arises."
        if not math.isfinite(value):
            raise ValueError(f"the function is not finite at the start: it is {value}. {advice}")
        if not np.isfinite(gradient).all():
            names = parameters.names(~np.isfinite(gradient))
            raise ValueError(f"the gradient for {names} is not finite at the start. {advice}")
        self.rounding = max(map(_rounding, [value, *parameters.leaves]))
        self._wall = float(value) + max(abs(float(value)), 1.0)
        self.has_met_wall = False

    def __call__(self, vector: Vector) -> Any:
        found, self._pending = self._pending, None
        if found is None or not np.array_equal(vector, self._first):
            found = self._function(vector)
        return (float(found[0]), found[1]) if isinstance(found, tuple) else float(found)

    def walled_in(self, vector: Vector) -> Any:
        """L-BFGS-B may report success at a NaN or an infinity. From a value above the first, it
        steps back."""
        value, gradient = self(vector)
        if math.isfinite(value) and np.isfinite(gradient).all():
            return value, gradient
        self.has_met_wall = True
        return self._wall, np.zeros_like(gradient)


def _rounding(number: Any) -> float:
    dtype = np.asarray(number).dtype
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0
