"""`scipy.stats`. Importing a module registers it.

`families` makes a distribution of one variable from the formulas in `continuous`, `rarer`,
`discrete` and `moments`. `multivariate` has the others, and `descriptive` the statistics.
"""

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
