"""Control flow that depends on run-time values.

`paths` stages and joins the arms of `flow` and the trips of `carrying`. `recursion` does the like
for a function that calls itself, and `exceptions` ends a path early. `trying` undoes a try at a
loop, and `picking` indexes known values at run time.
"""
