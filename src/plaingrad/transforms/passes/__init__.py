"""What the transforms do to IR between staging and lowering, on top of `derive` and `optimize`.

pipeline, derivation          the order of the passes, and of those of one derivative
outermost, resolving          the gradient at the top, and the derivatives inside a function
preaccumulating               forward mode for a part with few inputs
checkpointing, recomputing    which parts the way back runs again, and how
allowance, moving             the memory for a way back, and buffers that a snapshot can hold
callbacks, integrators        what SciPy's solvers need
isolation                     copies of the caller's arrays
nans                          the check that lets plain products be tried first
small_systems, small_factors  linear systems in line
closures, wholes              tools: a function of a block, and a copy of a buffer
"""
