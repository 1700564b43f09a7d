"""`scipy.spatial`."""

from plaingrad.library.scipy.spatial import distances, rotations

__all__ = ["distances", "rotations"]
