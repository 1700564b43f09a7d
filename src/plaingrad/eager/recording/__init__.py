"""Values and memory that are real, and the tape of what is linear in them.

duals                      values with tangents, and the levels that they belong to
accesses, buffers, arrays  memory: its bytes, its shadows, and the ndarrays that show it
recorder, tape             the builder that records steps, and the sweeps along them
scopes, journal            what a derivative changes of memory and of objects, to be undone
restoring                  how one of Python's objects is put back
integrators                what `shake` and `watch` need
"""
