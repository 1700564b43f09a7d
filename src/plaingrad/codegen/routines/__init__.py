"""Elementary functions and complex arithmetic, as simple scalar IR that also suits vectors.

The routines count on each rounding as it is written: no later pass may fuse or reorder their steps.
"""

from plaingrad.codegen.routines.expansion import expand_complex, expand_real

__all__ = ["expand_complex", "expand_real"]
