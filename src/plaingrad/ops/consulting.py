"""A solver of SciPy's that compiled code calls, and that calls compiled code in its turn.

Staging leaves a node with a block for each callback:

    *lengths, *vectors = consult[run](*arguments) { *params: yield ... } ...

It is resolved to the two primitives below, which also take all that the blocks capture.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.ir import ArrayType, DType, Type, Value
from plaingrad.ir.control import Control
from plaingrad.ops.foreign import Foreign

CONSULT = Control("consult")
# From the contents of its arguments and the callbacks, a solver makes an array for each dtype.
Solver = Callable[[Sequence[Any], Sequence[Callable[..., Any]]], Sequence[Any]]


class Consultation:
    def __init__(self, solver: Solver, arguments: int, dtypes: Sequence[DType]) -> None:
        self.solver, self.arguments, self.dtypes = solver, arguments, dtypes
        self.closed: Any = None  # the blocks as functions, once a pass has made them
        # Gives the callbacks, from this and the contents of what they capture.
        self.bind: Callable[[Consultation, Sequence[Any]], Sequence[Callable[..., Any]]]
        self._last: tuple[list[bytes], list[Any]] | None = None

    def answer(self, operands: Sequence[Any], is_wanted_again: bool) -> list[Any]:
        """The lengths are asked for first, and one run serves both questions."""
        key, last = [x.tobytes() for x in operands], self._last
        if last is None or last[0] != key:
            given, captured = operands[: self.arguments], operands[self.arguments :]
            last = key, list(map(np.ravel, self.solver(given, self.bind(self, captured))))
        self._last = last if is_wanted_again else None
        return last[1]


class AnswerLengths(Foreign):
    """`answer_lengths[run](*arguments, *captured)`."""

    is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ir.INDEX] * len(attrs["run"].dtypes)

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return list(map(len, attrs["run"].answer(operands, is_wanted_again=True)))


class Answer(Foreign):
    """`answer[run](*arguments, *captured, *lengths)` gives the vectors."""

    is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        dtypes = attrs["run"].dtypes
        lengths = ir.as_shape(operands[-len(dtypes) :])
        return [ArrayType(dtype, (n,)) for dtype, n in zip(dtypes, lengths, strict=True)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        return attrs["run"].answer(operands[: -len(attrs["run"].dtypes)], is_wanted_again=False)


ANSWER_LENGTHS, ANSWER = AnswerLengths("answer_lengths"), Answer("answer")
