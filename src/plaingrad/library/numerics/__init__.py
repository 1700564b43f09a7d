"""Arithmetic along the axes of an array.

`reductions` and `ufunc_methods` serve every ufunc. On them rest `moments`, `missing` (for NaN),
`calculus` and `convolution`. `windows` and `emath` complete NumPy's real functions.
"""
