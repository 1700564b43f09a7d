"""What changes while a function is staged.

`slots` are the places that hold values, and `heap` journals the changes to them. `frames` are the
calls in progress. `context` holds all this for one try, and `lessons` outlive the try.
"""
