"""Running without machine code: the IR's interpreter, and the tier where CPython runs it all."""

from plaingrad.eager.interpreter import interpret
from plaingrad.eager.session import run

__all__ = ["interpret", "run"]
