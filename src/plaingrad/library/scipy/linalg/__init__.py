"""`scipy.linalg`."""

from plaingrad.library.scipy.linalg import functions, solvers, spectra, structured

__all__ = ["functions", "solvers", "spectra", "structured"]
