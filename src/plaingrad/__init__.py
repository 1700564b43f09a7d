"""An automatic-differentiation compiler for plain Python and NumPy."""
