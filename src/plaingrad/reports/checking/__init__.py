"""`check_grad`.

checker                 the course of a check
problems                the function and its arguments, as entries that can be moved
differences, comparing  slopes by finite differences, and the gradient held against them
culprits, origins       the search for a wrong rule, and for the source of a NaN
verdicts                the report
"""
