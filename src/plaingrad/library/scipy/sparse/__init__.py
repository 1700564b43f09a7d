"""`scipy.sparse`, in the formats csr, csc, coo and dia. Importing a module registers it."""

from plaingrad.library.scipy.sparse import building, solving

__all__ = ["building", "solving"]
