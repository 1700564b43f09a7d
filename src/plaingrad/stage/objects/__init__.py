"""The user's objects, with their methods interpreted.

`classes` makes them, `attributes` and `reshaping` read and change them, and `truth` tests them.
`messages` turns them into text, and `exports` into Python's own objects at run time.
"""
