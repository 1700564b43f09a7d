"""What staged code reads from its caller.

`mirrors` is the way in. It hands `arrays`, `float_lists`, `functions`, `caching`, `tables` and
`scopes` their own kinds. After staging, `sharing` finds what was wrongly taken to be separate.
"""
