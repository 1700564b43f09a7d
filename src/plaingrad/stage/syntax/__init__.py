"""What can be known of a function without running it.

`source` finds its syntax tree. `bodies` describes that, with the help of `names` and `liveness`.
"""
