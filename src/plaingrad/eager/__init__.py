"""Running without machine code."""

from plaingrad.eager.interpreter import interpret

__all__ = ["interpret"]
