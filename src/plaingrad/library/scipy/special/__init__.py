"""`scipy.special`."""

from plaingrad.library.scipy.special import functions, orthogonal

__all__ = ["functions", "orthogonal"]
