"""`numpy.polynomial`."""

from plaingrad.library.numpy.polynomial import classes, series

__all__ = ["classes", "series"]
