"""`scipy.stats`: distributions and statistics. Importing a module registers it."""

from plaingrad.library.scipy.stats import (
    continuous,
    descriptive,
    discrete,
    families,
    multivariate,
    rarer,
)

families.delegate_the_rest()

__all__ = ["continuous", "descriptive", "discrete", "multivariate", "rarer"]
