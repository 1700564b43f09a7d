"""`scipy.sparse`, in every format but bsr. Importing a module registers it.

`matrix` is the stand-in. It keeps its entries in a `storage`, multiplies them by `products`, and is
subscripted through `editing`. `building` and `combining` make one, and `solving` uses it.
"""

from plaingrad.library.scipy.sparse import building, combining, solving

__all__ = ["building", "combining", "solving"]
