"""The special functions, for real operands. SciPy is loaded only when one of them is computed."""
