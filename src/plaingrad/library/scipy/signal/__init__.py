"""`scipy.signal`. Importing a module registers it."""

from plaingrad.library.scipy.signal import convolution, design, filters, spectra

__all__ = ["convolution", "design", "filters", "spectra"]
