"""`scipy.integrate`."""

from plaingrad.library.scipy.integrate import initial_values, samples

__all__ = ["initial_values", "samples"]
