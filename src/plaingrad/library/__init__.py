"""NumPy, SciPy, `math` and Python's built-ins, written in terms of the primitives.

The functions are in the subpackages. Each may use those before it: `elementwise`, `python`,
`arrays`, `numerics`, `ordering`, `algebra`, `classes`, and last `numpy` and `scipy`, which
`extensions` loads on demand. The modules here are what they share:

- `registry` says which function stands for which, and `mistakes` why a call of one failed.
- `tracers` are what the user's code holds, and `values`, `broadcasting` and `stand_ins` relate
  them to the IR.
- `effects`, `random` and `delegation` call back into Python, with `nesting` and `samples`.
- `derivatives`, `jacobians` and `decisions` take derivatives inside a function. Solvers use them
  through `probing` and `implicit`, and return `outcomes`.

Importing a module registers its functions, so adding a file is all that it takes.
"""

import importlib
import pkgutil

from plaingrad.library.extensions import EXTENDED


def _import_all(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
        if module.ispkg and module.name not in EXTENDED:
            _import_all(f"{package}.{module.name}")


_import_all(__name__)
