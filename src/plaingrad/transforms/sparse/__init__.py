"""Sparse Jacobians: which entries there are, and all of them from a few sweeps.

calls               the transform, and the blocks that it returns
plans               the sweeps for one pattern, and the check that it still holds
probing, colouring  finding a pattern, and the columns that can share a sweep
sweeps, dependence  a kept derivative as a matrix, swept with numbers or with flags
"""
