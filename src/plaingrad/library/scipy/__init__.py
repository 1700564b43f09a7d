"""SciPy. Each module is named after the one that it covers, and loaded only if that is."""
