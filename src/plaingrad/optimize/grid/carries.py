"""Frees a `prange` of carried values that would keep its trips in order for no good reason."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

from plaingrad import ir, ops
from plaingrad.analysis import Buffers, Trips
from plaingrad.ir import Function, Node, Rewriter, Value
from plaingrad.optimize.control import simplify_control

_TESTS_OF_OVERFLOW = (ops.bitwise_xor, ops.bitwise_and, ops.less, ops.invert)


def drop_steady_carries(function: Function) -> Function:
    """On the way back, the cotangent of a sum is handed unchanged through each level of a nest, and
    one round of simplifying sees through only one level."""
    for _ in range(max(map(_depth, _pranges(function)), default=0)):
        function = simplify_control(function)
    return function


def _pranges(function: Function) -> list[Node]:
    return [x for x in function.body.walk() if x.attrs.get("promised") and ir.is_counted(x)]


def _depth(node: Node) -> int:
    return max((1 + _depth(x) for block in node.blocks for x in block.nodes), default=0)


def check_counts_afterwards(function: Function) -> Function:
    """Each addition to a Python integer is checked for overflow, which needs the sum so far. In
    place of that the sizes of the terms are added up, as floats, and checked after the loop."""
    buffers, counts = Buffers(function), defaultdict[Node, list[_Count]](list)
    for loop in _pranges(function):
        if counts.keys().isdisjoint(ir.loops_around(loop)):
            for k, carry in enumerate(ir.carries(loop)):
                if carry.param.type == ir.INDEX and (count := _Count(loop, k)).is_plain(buffers):
                    counts[loop].append(count)
    return _Sizer(dict(counts)).run(function) if counts else function


class _Count:
    """The integer that a loop carries at this place, and the nodes that depend on it."""

    def __init__(self, loop: Node, place: int) -> None:
        self.loop, self.place, (body,) = loop, place, loop.blocks
        reached = _reached(body.params[1 + place], body.walk())
        users = [x for x in body.walk() if not reached.isdisjoint(x.operands)]
        self.checks = [x for x in users if x.op is ops.CHECK and x.attrs["failure"].gives_up]
        self.tests = {*self.checks, *[x for x in users if x.op in _TESTS_OF_OVERFLOW]}
        self.terms = {
            node: x
            for node in users
            for x in node.operands
            if node.op in (ops.add, ops.subtract) and x not in reached
        }

    def is_plain(self, buffers: Buffers) -> bool:
        """Whether it is a sum that only the checks look at."""
        rest = Trips(self.loop, buffers)
        rest.nodes = [x for x in rest.nodes if x not in self.tests]
        used = {x for node in rest.nodes for x in node.operands}
        used |= {x for node in self.loop.walk() for block in node.blocks for x in block.yields}
        is_hidden = all(used.isdisjoint(test.results) for test in self.tests)
        return bool(self.checks) and is_hidden and rest.combiners[self.place] is ops.add


def _reached(start: Value, nodes: Iterable[Node]) -> set[Value]:
    targets: dict[Value, list[Value]] = defaultdict(list)
    for node in nodes:
        pairs = ir.flows(node) if node.blocks else itertools.product(node.operands, node.results)
        for source, target in pairs:
            targets[source].append(target)
    found, pending = {start}, [start]
    for value in pending:
        pending += [x for x in targets[value] if x not in found]
        found.update(targets[value])
    return found


def _size(integer: Value) -> Value:
    return ops.absolute(ops.convert(integer, dtype=ir.FLOAT64))


class _Sizer(Rewriter):
    def __init__(self, counts: dict[Node, list[_Count]]) -> None:
        super().__init__()
        self.counts = counts
        each = [count for listed in counts.values() for count in listed]
        self.tests = {node for count in each for node in count.tests}
        self.terms = {node: x for count in each for node, x in count.terms.items()}

    def visit(self, node: Node) -> None:
        if node in self.terms:
            ops.accumulate(self.sizes, _size(self[self.terms[node]]))
        if node not in self.tests:
            super().visit(node)

    def visit_loop(self, node: Node) -> None:
        if (counts := self.counts.get(node)) is None:
            super().visit_loop(node)
            return

        def step(index: Value, so_far: Value, *carried: Value) -> list[Value]:
            self.sizes = ops.store(ir.const(0, ir.FLOAT64))
            following = self.copy_trip(node, index, carried)
            return [so_far + ops.read(self.sizes), *following]

        limit, initial = self[node.operands[0]], self.each(node.operands[2:])
        first = sum((_size(initial[count.place]) for count in counts), ir.const(0, ir.FLOAT64))
        sizes, *found = ir.repeat(limit, [first, *initial], step, **node.attrs)
        ops.check_that(sizes < 2.0**62, counts[0].checks[0].attrs["failure"])
        self.bind(node.results, [ops.maximum(limit, 0), *found])
