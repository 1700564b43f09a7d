"""An automatic-differentiation compiler for plain Python and NumPy."""

import importlib as _importlib
import types as _types

from plaingrad.errors import (
    CannotCompileError,
    DeviceWarning,
    Error,
    FallbackWarning,
    NotDifferentiableError,
)
from plaingrad.fitting import least_squares, minimize
from plaingrad.reports import check_grad, explain
from plaingrad.transforms.custom import custom_jvp, custom_vjp
from plaingrad.transforms.forward import hvp, jvp
from plaingrad.transforms.gradient import grad, value_and_grad
from plaingrad.transforms.jacobian import hessian, jacobian
from plaingrad.transforms.jit import jit
from plaingrad.transforms.mapping import vmap
from plaingrad.transforms.markers import checkpoint, no_derivative, prange, stop_gradient
from plaingrad.transforms.pullback import vjp

_LAYERS = "bayes", "bridges", "nn", "optim"
_SPELLED_OTHERWISE = {
    "jacfwd": 'jacobian(f, direction="forward")',
    "jacrev": 'jacobian(f, direction="reverse")',
    "remat": "checkpoint(f)",
    "check_grads": "check_grad(f, *args)",
    "gradcheck": "check_grad(f, *args)",
}
__version__ = "0.1.0"
__all__ = [
    "CannotCompileError",
    "DeviceWarning",
    "Error",
    "FallbackWarning",
    "NotDifferentiableError",
    "check_grad",
    "checkpoint",
    "custom_jvp",
    "custom_vjp",
    "explain",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "least_squares",
    "minimize",
    "no_derivative",
    "prange",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]


def __getattr__(name: str) -> _types.ModuleType:
    """The layers are imported when they are first named."""
    if name not in _LAYERS:
        hint = f". Use plaingrad.{_SPELLED_OTHERWISE[name]}" if name in _SPELLED_OTHERWISE else ""
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
    return _importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAYERS})
