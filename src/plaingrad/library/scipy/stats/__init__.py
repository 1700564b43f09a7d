"""`scipy.stats`: densities and distribution functions. Importing a module registers it."""

from plaingrad.library.scipy.stats import continuous, discrete, multivariate

__all__ = ["continuous", "discrete", "multivariate"]
