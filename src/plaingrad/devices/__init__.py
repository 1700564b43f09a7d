"""Running on arrays that are not NumPy's: CuPy's by kernels, and any other by the interpreter."""
