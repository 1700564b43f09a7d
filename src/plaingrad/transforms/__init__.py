"""The public transforms. Each is written once, on tracers, and so serves both tiers at any depth.

They are in `gradient`, `forward`, `jacobian`, `pullback`, `mapping` and `jit`. Around them:

custom, rules, markers  what the user says about a derivative
transformed             the function that a transform returns
arguments, variables    what a derivative is for, and how it is taken
kept                    derivatives that outlive their call
sparse/                 sparse Jacobians and Hessians
dispatch/               how a call reaches machine code, or else the eager tier
passes/                 what happens to the IR on the way
"""
