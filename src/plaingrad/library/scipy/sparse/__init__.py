"""`scipy.sparse`, in every format but bsr. Importing a module registers it."""

from plaingrad.library.scipy.sparse import building, combining, solving

__all__ = ["building", "combining", "solving"]
