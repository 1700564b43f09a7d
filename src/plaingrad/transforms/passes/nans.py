"""Plain products are quicker than those in which zero wins, and differ only by making a NaN. So
they are tried first, wherever such a NaN is sure to come out."""

from __future__ import annotations

from collections.abc import Iterator

from plaingrad import ir, ops
from plaingrad.derive.activity import active_values
from plaingrad.interface import ArrayResult, Built, NumberResult, Result
from plaingrad.ir import Function, Node, Value
from plaingrad.library.tracers import Array
from plaingrad.stage.packing import contents

FOUND_NAN = ops.Restart(FloatingPointError, "found_nan")


def watch_for_nan(function: Function, result: Result) -> bool:
    """Adds a check of each result that a product reaches, and says whether that is enough."""
    nodes = list(function.body.walk())
    products = [n.result for n in nodes if n.op is ops.scale or n.attrs.get("zero_wins")]
    reached = active_values(function, products)
    if any(_swallows(node) for node in nodes if not reached.isdisjoint(node.operands)):
        return False
    with ir.extending(function):
        for part in parts_of(result):
            for value in _contents(part, function.body.yields, reached):
                ops.check_that(~ops.any_of(ops.is_nan(value)), FOUND_NAN)
    return True


def _swallows(node: Node) -> bool:
    if (
        node.blocks
        or node.op in (ir.RECUR, ops.EXTEND)
        or isinstance(node.op, ops.Access | ops.Note)
    ):
        return False
    is_smooth = isinstance(node.op, ops.Primitive) and node.op.is_smooth
    is_seen = getattr(node.op, "has_effects", False)
    return is_seen or not is_smooth or not all(ir.is_inexact(x.dtype) for x in node.results)


def parts_of(result: Result) -> Iterator[NumberResult | ArrayResult]:
    if isinstance(result, Built):
        for part in result.parts:
            yield from parts_of(part)
    elif isinstance(result, NumberResult | ArrayResult):
        yield result


def _contents(
    part: NumberResult | ArrayResult, yields: tuple[Value, ...], reached: set[Value]
) -> list[Value]:
    first, *rest = yields[part.at :]
    if first not in reached or getattr(part, "base", None):
        return []
    if isinstance(part, NumberResult):
        return [first]
    offset, *layout = ir.as_shape(rest[: 1 + 2 * part.ndim])
    region = ops.Region(
        first, offset, tuple(layout[: part.ndim]), tuple(layout[part.ndim :]), part.dtype
    )
    return contents([Array(region, None)])
