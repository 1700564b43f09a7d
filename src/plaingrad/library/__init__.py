"""NumPy, `math`, `cmath` and Python's built-ins, written in terms of the primitives.

Importing a module registers its functions, so adding a file here is all that it takes.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
