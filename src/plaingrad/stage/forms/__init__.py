"""Python values as IR values.

`basic` says what a form is, and `merging` finds the one that covers several values, with
`composites` and `visibility`. `shelves` keep values of one form in memory, for `lists` and `pools`.
An array that must keep its identity there is known by its address (`parking`, `addresses`).
"""
