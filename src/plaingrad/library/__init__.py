"""NumPy, `math`, `cmath` and Python's built-ins, written in terms of the primitives.

Importing a module here registers its functions.
"""

from plaingrad.library import (  # noqa: F401
    creation,
    indexing,
    joining,
    operators,
    products,
    python_builtins,
    reductions,
    scalar_math,
    ufuncs,
    views,
)
