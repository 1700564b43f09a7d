"""An automatic-differentiation compiler for plain Python and NumPy."""

from plaingrad.errors import CannotCompileError, Error, FallbackWarning, NotDifferentiableError
from plaingrad.transforms.gradient import grad, value_and_grad
from plaingrad.transforms.jit import jit

__version__ = "0.1.0"
__all__ = [
    "CannotCompileError",
    "Error",
    "FallbackWarning",
    "NotDifferentiableError",
    "grad",
    "jit",
    "value_and_grad",
]
