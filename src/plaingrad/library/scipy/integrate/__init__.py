"""`scipy.integrate`."""

from plaingrad.library.scipy.integrate import initial_values, quadrature, samples

__all__ = ["initial_values", "quadrature", "samples"]
