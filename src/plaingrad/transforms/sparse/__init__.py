"""Sparse Jacobians: which entries there are, and all of them from a few sweeps."""
