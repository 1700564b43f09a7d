"""`scipy.stats`: densities and distribution functions. Importing a module registers it."""

from plaingrad.library.scipy.stats import continuous, discrete

__all__ = ["continuous", "discrete"]
