"""`scipy.signal`."""

from plaingrad.library.scipy.signal import convolution, filters, spectra

__all__ = ["convolution", "filters", "spectra"]
