"""What staged code reads from its caller.

`mirrors` is the way in. It stands on `scopes`, and leaves each kind of thing to `arrays`,
`float_lists` or `structures`, which in turn uses `functions`, `caching` and `tables`. After
staging, `sharing` finds what was wrongly taken to be separate.
"""
