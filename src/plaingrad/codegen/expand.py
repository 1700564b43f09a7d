"""Leaves only what a machine has instructions for: complex numbers become pairs, elementary
functions become our own routines, and the products of the chain rule become plain ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.codegen.routines import expand_complex, expand_real
from plaingrad.ir import Block, Const, Function, Node, Rewriter, Value
from plaingrad.ops import Region


def expand(function: Function, zero_wins: bool) -> Function:
    """Without `zero_wins`, zero times infinity is NaN in `scale` too, and it fuses with sums."""
    return _Expander(zero_wins).run(function)


def is_complex(value: Value) -> bool:
    return not value.is_buffer and value.dtype.kind == "c" and not value.shape


class _Expander(Rewriter):
    def __init__(self, zero_wins: bool) -> None:
        super().__init__()
        self.zero_wins = zero_wins
        # Only products of tangents fuse: the function's own values round as NumPy rounds them.
        self.factors: dict[Value, tuple[Value, Value]] = {}

    def parts(self, old: Value) -> tuple[Value, ...]:
        if not is_complex(old):
            return (self[old],)
        if isinstance(old, Const):
            return ir.const(old.data.real), ir.const(old.data.imag)
        pair: tuple[Value, ...] = self.new[old]
        return pair

    def flat(self, olds: Sequence[Value]) -> list[Value]:
        return [part for old in olds for part in self.parts(old)]

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        return self.flat(sources)

    def gather(self, node: Any, targets: Sequence[Value], news: Sequence[Value]) -> None:
        rest = iter(news)
        self.new |= {x: (next(rest), next(rest)) if is_complex(x) else next(rest) for x in targets}

    def result_types(self, node: Node) -> list[ir.Type]:
        halves = [
            [ir.ArrayType(ir.real_dtype(x.dtype))] * (1 + is_complex(x)) for x in node.results
        ]
        return [type for pair in halves for type in pair]

    def start(self, old: Block, new: Block) -> None:
        for param in old.params:
            if is_complex(param):
                type = ir.ArrayType(ir.real_dtype(param.dtype))
                self.new[param] = new.add_param(type), new.add_param(type)
            else:
                (self.new[param],) = ir.copy_params([param], new)

    def finish(self, old: Block) -> Sequence[Value]:
        return self.flat(old.yields)

    def visit(self, node: Node) -> None:
        op = node.op
        if isinstance(op, ops.Elementwise):
            self.new[node.result] = self._elementwise(op, node)
        elif (
            node.blocks
            or op is ir.RECUR
            or not any(map(is_complex, (*node.operands, *node.results)))
        ):
            super().visit(node)
        elif isinstance(op, ops.Access):
            dtype, (buffer, offset) = (
                ir.real_dtype(node.attrs["dtype"]),
                self.each(node.operands[:2]),
            )
            halves = [Region(buffer, offset + k * dtype.itemsize, (), (), dtype) for k in (0, 1)]
            if op.gives:
                self.new[node.result] = tuple(op.emit(half)[0] for half in halves)
            else:
                for half, part in zip(halves, self.parts(node.operands[-1]), strict=True):
                    op.emit(half, part)
        else:
            failure = _with_pairs(node.attrs["failure"], [is_complex(x) for x in node.operands[1:]])
            ops.check_that(self[node.operands[0]], failure, self.flat(node.operands[1:]))

    def _elementwise(self, op: ops.Elementwise, node: Node) -> Any:
        operands = [self.parts(x) for x in node.operands]
        first, last = operands[0], operands[-1]
        if op is ops.stop_gradient:
            return first if len(first) == 2 else first[0]
        if op is ops.make_complex:
            return first[0], last[0]
        if op is ops.convert and is_complex(node.result):
            dtype = ir.real_dtype(node.result.dtype)
            return tuple(
                ops.convert(part, dtype=dtype) for part in (*first, ir.const(0, dtype))[:2]
            )
        if len(last) == 1:
            real = self._real if op is ops.scale or _takes_product(node) else _plain
            return real(op, self.flat(node.operands), node.attrs)
        if op in (ops.real, ops.imag):
            return first[op is ops.imag]
        if op is ops.where:
            return tuple(ops.where(first[0], x, y) for x, y in zip(*operands[1:], strict=True))
        if op in (ops.add, ops.subtract, ops.negative):
            real = self._real if _takes_product(node) else _plain
            return tuple(real(op, parts, {}) for parts in zip(*operands, strict=True))
        if op is ops.scale:
            (a, b), (c, d) = operands
            return self._sum_of_products(a, c, -b, d), self._sum_of_products(a, d, b, c)
        return expand_complex(op, *operands)  # type: ignore[arg-type]

    def _real(self, op: ops.Elementwise, operands: Sequence[Value], attrs: dict[str, Any]) -> Value:
        x, y = operands[0], operands[-1]
        if op is ops.scale:
            return self._times(x, y)
        if op is ops.negative and x in self.factors:
            return self._times(-self.factors[x][0], self.factors[x][1])
        if op is ops.subtract and (x in self.factors or y in self.factors):
            return self._real(ops.add, [x, self._real(ops.negative, [y], {})], {})
        if op is ops.add and (x in self.factors or y in self.factors):
            product, other = (y, x) if y in self.factors else (x, y)
            return ops.fma(*self.factors[product], other)
        return _plain(op, operands, attrs)

    def _times(self, x: Value, y: Value) -> Value:
        constants = [each.data for each in (x, y) if isinstance(each, Const)]
        if any(constant in (0, 1, -1) for constant in constants):
            return ops.scale(x, y)
        if self.zero_wins and not any(map(np.isfinite, constants)):
            return ops.where(ops.equal(x, 0) | ops.equal(y, 0), 0, x * y)
        self.factors[x * y] = x, y
        return x * y

    def _sum_of_products(self, a: Value, b: Value, c: Value, d: Value) -> Value:
        first, second = self._times(a, b), self._times(c, d)
        if ops.is_constant(first, 0) or ops.is_constant(second, 0):
            return second if ops.is_constant(first, 0) else first
        return self._real(ops.add, [first, second], {})


def _plain(op: ops.Elementwise, operands: Sequence[Value], attrs: dict[str, Any]) -> Value:
    routine = expand_real(op, *operands)
    return op(*operands, **attrs) if routine is None else routine


def _takes_product(node: Node) -> bool:
    """Whether an operand is a product of the chain rule. The function's own product of the same
    factors must not fuse, or a condition that is computed again might come out otherwise."""
    sources = [(x.made_by(ops.negative) or [x])[0] for x in node.operands]
    return any(x.made_by(ops.scale) for x in sources)


def _with_pairs(failure: ops.Failure, are_complex: list[bool]) -> ops.Failure:
    def make(*parts: Any) -> BaseException:
        rest = iter(parts)
        join = ops.make_complex.evaluate
        return failure.make(
            *[join(next(rest), next(rest))[()] if c else next(rest) for c in are_complex]
        )

    return ops.Failure(make, failure.name, failure.gives_up) if any(are_complex) else failure
