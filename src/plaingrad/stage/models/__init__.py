"""Parts of Python and of its standard library, in Python that is staged as the user's code is.

They stand in where the real thing would have to look at run-time values.
"""
