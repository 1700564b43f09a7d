"""Running without machine code: the IR's interpreter, and the tier where CPython runs it all."""

from plaingrad.eager.execution import run
from plaingrad.eager.interpreter import interpret

__all__ = ["interpret", "run"]
