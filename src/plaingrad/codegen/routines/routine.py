"""How a routine is declared, and how it leaves its common path."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import TypeVar, cast

from plaingrad import ir
from plaingrad.ir import FLOAT64, ArrayType, DType, Function, Value
from plaingrad.ops import convert

Pair = tuple[Value, Value]
Results = TypeVar("Results", bound=Value | tuple[Value, ...])
Body = TypeVar("Body", bound=Callable[..., Value | tuple[Value, ...]])


def routine(body: Body) -> Body:
    """Emit a call to `body`, which is built once for each dtype. Its operands share that dtype."""

    @cache
    def function(dtype: DType, arity: int) -> Function:
        name = f"{body.__name__.lstrip('_')}_f{8 * dtype.itemsize}"
        return ir.build(name, [ArrayType(dtype)] * arity, lambda *params: _spread(body(*params)))

    @wraps(body)
    def call(*operands: Value) -> Value | tuple[Value, ...]:
        return _gather(ir.call(function(operands[0].dtype, len(operands)), *operands))

    return cast(Body, call)


def in_double(body: Body) -> Body:
    """`body` is only given float64, and its results are rounded to the dtype of the operands."""

    @wraps(body)
    def call(*operands: Value) -> Value | tuple[Value, ...]:
        results = _spread(body(*[convert(x, dtype=FLOAT64) for x in operands]))
        return _gather([convert(x, dtype=operands[0].dtype) for x in results])

    return cast(Body, call)


def usually(is_usual: Value, usual: Results, rare: Callable[[], Results]) -> Results:
    """`usual` is made before the branch, so that vector code can skip all that is inside it.

    `rare` should only call a routine: the builder would hoist bare comparisons out of the arm.
    """
    results = ir.branch(is_usual, lambda: _spread(usual), lambda: _spread(rare()), likely=True)
    return cast(Results, _gather(results))


def either(condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    """For two common ways, each a call of a routine. Vector code skips one that no lane takes."""
    return ir.branch(condition, lambda: [then()], lambda: [otherwise()])[0]


def _spread(results: Value | tuple[Value, ...]) -> Sequence[Value]:
    return [results] if isinstance(results, Value) else results


def _gather(results: Sequence[Value]) -> Value | tuple[Value, ...]:
    return results[0] if len(results) == 1 else tuple(results)
