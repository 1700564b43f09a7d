"""What Python does to values, whatever the syntax that asks for it.

`operators`, `subscripts` and `containers` act on one or two. `sequences` says what a loop goes
through, for `for_loops` and `gathering`; `while_loops` need none. `stepping` and `resuming` advance
an iterator by hand. `handing` prepares the arguments of the library.
"""
