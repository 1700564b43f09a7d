"""`scipy.interpolate`. An interpolant is differentiable in its knots, its values and where it is
read."""

from plaingrad.library.scipy.interpolate import cubic, fitpack, tables

__all__ = ["cubic", "fitpack", "tables"]
