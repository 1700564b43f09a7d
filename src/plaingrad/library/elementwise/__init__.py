"""NumPy's ufuncs.

`kernels` and `bit_kernels` say what each computes, and `ufuncs` how any of them is called.
`pointwise` has the functions that only act like one.
"""
