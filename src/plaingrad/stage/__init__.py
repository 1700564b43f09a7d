"""From Python source to IR, by interpreting the function on tracers.

The transforms call the modules beside this one: `program` stages a call, `derivatives` and
`black_boxes` stage what transforms do inside it, and `trees`, `packing` and `moving` handle nests.
Each package imports only from those below it here.

intrinsics   the built-in functions that the stager carries out itself
interpreter  statements, expressions and calls
operations   operators, subscripts, loops and containers
models       parts of the standard library, in Python that is staged as the user's code is
objects      the attributes, truth and text of objects
outside      mirrors of the caller's objects, and the guards on them
control      branches, loops, recursions and exceptions at run time
forms        Python values as IR values, at a join or in memory
values       what staged code holds, besides tracers
state        the heap with its journal, frames, and the lessons of earlier tries
syntax       a function's syntax tree, and what it says before it runs
"""

from plaingrad.stage import intrinsics  # noqa: F401
from plaingrad.stage.outside.arrays import History
from plaingrad.stage.program import Call, Staged, stage

__all__ = ["Call", "History", "Staged", "stage"]
