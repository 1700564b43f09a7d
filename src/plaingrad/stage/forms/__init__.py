"""Python values as IR values.

`basic` says what a form is, and `arrays` adds those of arrays. `merging` finds the one that covers
several values, with `composites` and `visibility`. `shelves` keep values of one form in memory, for
`lists` and `pools`. `addresses` serve the arrays that must keep their identities there.
"""
