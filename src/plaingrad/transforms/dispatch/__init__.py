"""How a call of a transformed function reaches machine code, or else the eager tier.

versions                the chain of compiled versions, and what follows a miss or a failure
transform               the base of every transform
programs, results       one kind of call as IR, and how its results become Python's objects
binaries, fingerprints  a program's object code, and the key by which the disk cache knows it
offloading              the same for arrays on a device
pinning                 a gradient as a C function, whose guards are checked once
compiling, tracebacks   the compiler's lock and stack, and the frames that an error shows
"""
