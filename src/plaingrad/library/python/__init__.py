"""Python's own numbers and functions, with Python's errors.

Numbers: `operators`, `conversions`, and for `math` and `cmath`, `scalar_math`, `scalar_special`
and `exact_math`. Iterables: `builtins` and `iterators`. Draws: `random`.
"""
