"""Quicker ways to make a call of the library, which change nothing but the time.

calls          chooses the way, by the call's signature
subscripts     the way for integers and slices
recipes        the way for the rest: a call that has been staged once
kernels        a recipe's arithmetic, and its derivatives
python_source  writes a kernel out as Python
"""
