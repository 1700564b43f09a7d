"""`scipy.optimize`. Each search follows SciPy's, so that it ends at the same solution."""

from plaingrad.library.scipy.optimize import minima, rosenbrock, scalar_roots, systems

__all__ = ["minima", "rosenbrock", "scalar_roots", "systems"]
