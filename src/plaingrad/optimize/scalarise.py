"""Takes tiny arrays apart into scalars, so that a 3-vector lives in registers."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import Const, Function, Node, Rewriter, Value
from plaingrad.ops import Region

# A few short rows may be more, such as the four corners of a tetrahedron.
TINY, TINY_IN_ROWS, SHORT_ROW = 9, 12, 4
Elements = np.ndarray[Any, Any]  # of IR values


def scalarise(function: Function) -> Function:
    values = (x for node in function.body.walk() for x in (*node.operands, *node.results))
    has_tiny_arrays = any(x.shape and _is_tiny(x) for x in values)
    return _Scalariser().run(function) if has_tiny_arrays else function


def _is_tiny(value: Value) -> bool:
    if not value.shape:
        return True
    sides = ir.static_shape(value.shape) or (0,)
    return 0 < math.prod(sides) <= (TINY_IN_ROWS if max(sides) <= SHORT_ROW else TINY)


def _elements(values: Sequence[Value], shape: Any) -> Elements:
    return np.fromiter(values, object, len(values)).reshape(shape)


def _places(region: Region, offsets: Elements) -> list[Region]:
    indices = list(np.ndindex(ir.static_shape(region.shape) or ()))
    return [region._replace(offset=o).element(i) for o in offsets.flat for i in indices]


class _Scalariser(Rewriter):
    """A tiny value is held whole in `new`, or in `apart`, and converted where the other is used."""

    def __init__(self) -> None:
        super().__init__()
        self.apart: dict[Value, Elements] = {}

    def __getitem__(self, old: Value) -> Value:
        if old not in self.apart:
            return old if type(old) is Const else self.new[old]
        parts = self.apart[old]
        if all(isinstance(part, Const) for part in parts.flat):
            return ir.const(np.reshape([part.data for part in parts.flat], parts.shape))
        if len(set(parts.flat)) == 1:
            return ops.broadcast(parts.flat[0], parts.shape)
        region = ops.fresh_region(ir.ArrayType(old.dtype, old.shape))
        for index, part in np.ndenumerate(parts):
            ops.write(region.element(index), part)
        return ops.read(region)

    def parts(self, old: Value) -> Elements:
        if old in self.apart:
            return self.apart[old]
        whole = self[old]
        if not whole.shape:
            return _elements([whole], ())
        if isinstance(whole, Const):
            return _elements([ir.const(x) for x in whole.data.flat], whole.shape)
        places = _places(ops.store(whole), _elements([ir.as_value(0)], ()))
        return _elements([ops.read(place) for place in places], whole.shape)

    def put(self, old: Value, parts: Any) -> None:
        elements = _elements(list(parts), old.shape)
        if old.shape:
            self.apart[old] = elements
        else:
            self.new[old] = elements[()]

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return [
            part
            for x in sources
            for part in (self.parts(x).flat if x.shape and _is_tiny(x) else [self[x]])
        ]

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        remaining = iter(news)
        for target in targets:
            if target.shape and _is_tiny(target):
                self.put(
                    target, [next(remaining) for _ in range(ir.static_size(target.shape) or 0)]
                )
            else:
                self.new[target] = next(remaining)

    def visit(self, node: Node) -> None:
        values = (*node.operands, *node.results)
        is_tiny = any(x.shape for x in values) and all(map(_is_tiny, values))
        if not is_tiny or node.blocks or not self._take_apart(node):
            super().visit(node)

    def _take_apart(self, node: Node) -> bool:
        op, attrs = node.op, node.attrs
        if isinstance(op, ops.Elementwise):
            table = np.broadcast(
                *map(self.parts, node.operands), np.empty(ir.static_shape(node.result.shape) or ())
            )
            self.put(node.result, [op(*row[:-1], **attrs) for row in table])
        elif op is ops.arrange:
            self.put(
                node.result,
                op.evaluate(self.parts(node.operands[0]), *node.result.shape, **attrs).flat,
            )
        elif op is ops.reduce and (attrs["op"] is ops.add or node.result.dtype.kind != "f"):
            # A chain of maxima would not share the gradient of a threefold tie equally.
            x, axes = self.parts(node.operands[0]), attrs["axes"]
            rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(
                ir.static_size(node.result.shape) or 1, -1
            )
            self.put(node.result, [functools.reduce(attrs["op"], row) for row in rows])
        elif op is ops.matmul:
            a, b = map(self.parts, node.operands)
            times = ops.scale if attrs["zero_wins"] else ops.multiply
            rows, columns = np.broadcast_arrays(
                a[..., None, :], np.swapaxes(b, -1, -2)[..., None, :, :]
            )
            pairs = zip(
                rows.reshape(-1, a.shape[-1]), columns.reshape(-1, a.shape[-1]), strict=True
            )
            self.put(node.result, [functools.reduce(ops.add, map(times, *pair)) for pair in pairs])
        elif isinstance(op, ops.Access) and op is not ops.DRAIN:
            layout = [self[node.operands[0]], ir.as_value(0), *map(self._layout, node.operands[2:])]
            places = _places(Region.of(node, layout), self.parts(node.operands[1]))
            if op is ops.READ:
                self.put(node.result, map(ops.read, places))
            else:
                for place, part in zip(places, self.parts(node.operands[-1]).flat, strict=True):
                    op.emit(place, part)
        else:
            return False
        return True

    def _layout(self, operand: Value) -> Value:
        return operand if operand.shape else self[operand]
