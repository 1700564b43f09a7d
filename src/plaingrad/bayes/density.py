"""The user's function as the sampler sees it: one compiled gradient, of a position."""

from __future__ import annotations

import inspect
import re
import threading
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

import plaingrad as pg
from plaingrad.bayes.space import Array, Space
from plaingrad.codegen.cpu.pinned import Pinned
from plaingrad.nests import unravel
from plaingrad.transforms.dispatch.pinning import pin_gradient

Mode = Literal["auto", "native", "eager"]
Kinds = type[Exception] | tuple[type[Exception], ...]
LEAST_SLOPE = 1e-100
# How Python, NumPy and SciPy say in a plain ValueError that a number is out of range.
OUT_OF_RANGE = re.compile(
    r"math domain error|expected a (positive input|nonnegative input|number (in range|between))"
    r"|cannot convert float NaN|must not contain infs or NaNs"
    r"|must be symmetric positive (semi)?definite"
)


def is_numerical(error: BaseException) -> bool:
    """Whether it stands where other code would have gone on with NaN or infinity."""
    if isinstance(error, ArithmeticError | np.linalg.LinAlgError):
        return True
    return type(error) is ValueError and OUT_OF_RANGE.search(str(error)) is not None


@pg.custom_vjp
def _never_level(z: Array) -> Array:
    """nutpie refuses a slope of exactly zero, so this rule gives one that moves nothing.

    Because it compares slopes, the first compiled version is also one that can meet a NaN. Else a
    second would take over midway, with other rounding, at a moment that the threads' race decides.
    """
    return z


_never_level.defvjp(
    lambda z: (z, None), lambda _, slopes: (np.where(slopes == 0, LEAST_SLOPE, slopes),)
)


def _at_position(
    z: Array, space: Space, like: Any, log_density: Callable[..., Any], args: tuple[Any, ...]
) -> Any:
    x, log_jacobian = space.constrain(z)
    space.require_inside(x)
    return log_density(unravel(x, like), *args) + np.float64(log_jacobian)


def _tilted(z: Array, *constants: Any) -> Any:
    z = _never_level(z)
    return _at_position(z, *constants) + LEAST_SLOPE * z[0]  # which keeps the rule in any function


class Density:
    """Gives the value and the gradient at a position, to any number of threads."""

    def __init__(
        self,
        log_density: Callable[..., Any],
        start: Any,
        args: tuple[Any, ...],
        space: Space,
        mode: Mode,
    ) -> None:
        self._log_density, self._start, self._args, self._mode = log_density, start, args, mode
        self._constants = space, start, log_density, args
        # In Python the function's writes to outside arrays are real until it returns, so there
        # the chains take turns. They would for the GIL anyway.
        self._turn = threading.Lock()
        self._in_any_tier = pg.value_and_grad(_tilted, mode=mode)
        self._compiled = pg.value_and_grad(_tilted, mode="native")
        self._is_compiled = mode != "eager"
        self.pinned: Pinned | None = None

    def pin(self, z: Array) -> None:
        """From now on, a point is first tried by the same code that C can call."""
        if self._is_compiled:
            self.pinned = pin_gradient(_at_position, z, *self._constants)

    def __call__(self, z: Array) -> Any:
        if self.pinned and isinstance(found := self.pinned(z), tuple):
            return found
        if self._is_compiled:
            try:
                return self._compiled(z, *self._constants)
            except pg.Error:
                if self._mode == "native":
                    raise
                self._is_compiled = False
        with self._turn, np.errstate(all="ignore"):
            return self._in_any_tier(z, *self._constants)

    def compile_at_start(self, z: Array) -> float:
        """Gives the value there."""
        try:
            value, slopes = self(z)
        except (TypeError, pg.NotDifferentiableError) as error:
            raise self._in_own_terms(error) from None
        except Exception as error:
            error.add_note("This happened at start, where log_density must be finite.")
            raise
        if not (np.isfinite(value) and np.isfinite(slopes).all()):
            what = "has no finite gradient" if np.isfinite(value) else f"is {value}"
            raise ValueError(
                f"log_density {what} at start. Start where it is finite and smooth.{self._origin()}"
            )
        return float(value)

    def _origin(self) -> str:
        """The line at which NaN or infinity arises, or else where the function is."""
        with np.errstate(all="ignore"):
            report = pg.check_grad(self._log_density, self._start, *self._args, mode="eager")
        if report.non_finite_inputs or (report.origin and report.origin.position):
            return f"\n\n{report}"
        code = getattr(inspect.unwrap(self._log_density), "__code__", None)
        return f"\n\n  {code.co_filename}:{code.co_firstlineno}, in {code.co_name}" if code else ""

    def _in_own_terms(self, error: Exception) -> Exception:
        """The function by itself gives the error with its own line and its own names."""
        try:
            pg.grad(self._log_density, mode="eager")(self._start, *self._args)
        except Exception as own:
            own.__context__ = None
            return own
        return error
