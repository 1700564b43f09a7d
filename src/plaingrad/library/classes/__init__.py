"""Stand-ins for the classes that give NumPy's functions a meaning of their own.

`matrix` and `poly1d` are NumPy's. `labelled` and `labelled_methods` are pandas' Series and
DataFrame.
"""
