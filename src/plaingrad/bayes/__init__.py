"""Draws from a posterior that is written as a plain function. Needs `plaingrad[bayes]`."""

from plaingrad.bayes.sampling import DivergenceWarning, sample

__all__ = ["DivergenceWarning", "sample"]
