"""`scipy.linalg`."""

from plaingrad.library.scipy.linalg import solvers, spectra, structured

__all__ = ["solvers", "spectra", "structured"]
