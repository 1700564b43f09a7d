"""Running without machine code: the IR's interpreter, and the tier where CPython runs it all.

`interpreter` stands alone. The eager tier starts in `execution`, and each of its parts imports only
those below it here:

redirecting  sends the names, calls and operators of the user's code to the library
shortcuts    makes one step of a call of the library that keeps coming back
leaks        notices and words where a derivative would be lost
recording    computes each primitive at once, and keeps its linear part on a tape
"""

from plaingrad.eager.execution import run
from plaingrad.eager.interpreter import interpret

__all__ = ["interpret", "run"]
