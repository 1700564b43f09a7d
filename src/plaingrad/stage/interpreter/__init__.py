"""Walks the syntax tree.

`running` starts a call. Its interpreter is one class in four layers: `expressions`, `bindings`,
`statements` (with `patterns`) and `handlers`. `calls` decides what each call becomes, and
`catching` is the builder that all of it emits into.
"""
