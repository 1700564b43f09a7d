"""What staged code holds, besides tracers.

`choices`, `ranges`, `references` and `texts` stand for what is decided at run time. `instances`,
`constants` and `keys` tell the kinds of Python's own objects apart. `natives` lets CPython work on
those, and `modelling` registers the code that takes over where it cannot.
"""
