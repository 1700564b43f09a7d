"""The driver of every IR-to-IR pass: it copies a function through the builder, node by node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from plaingrad.ir.builder import building, current
from plaingrad.ir.control import (
    CALL,
    IF,
    LOOP,
    RECUR,
    RECURSION,
    branch,
    call,
    loop,
    recur,
    recursion,
    recursion_of,
)
from plaingrad.ir.nodes import Block, Const, Function, Node, Value, as_dim
from plaingrad.ir.types import Shape, Type


class Rewriter:
    """Subclasses override `visit` for the nodes that they change. A pass that stands several
    values, or none, for one that a branch or loop hands on overrides `spread` and `gather`."""

    def __init__(self) -> None:
        self.new: dict[Value, Any] = {}

    def __getitem__(self, old: Value) -> Value:
        return old if type(old) is Const else self.new[old]

    def each(self, olds: Iterable[Value]) -> list[Value]:
        return list(map(self.__getitem__, olds))

    def shape(self, shape: Shape) -> Shape:
        return tuple([dim if isinstance(dim, int) else as_dim(self[dim]) for dim in shape])

    def bind(self, olds: Sequence[Value], news: Sequence[Any]) -> None:
        if len(olds) == len(news) == 1:
            self.new[olds[0]] = news[0]
        else:
            self.new.update(zip(olds, news, strict=True))

    def run(self, old: Function) -> Function:
        with building(old.name) as function:
            self.start(old.body, function.body)
            self.fill(old.body)
            function.body.yields = tuple(self.finish(old.body))
        return function

    def start(self, old: Block, new: Block) -> None:
        self.bind(old.params, copy_params(old.params, new))

    def finish(self, old: Block) -> Sequence[Value]:
        return self.each(old.yields)

    def fill(self, block: Block) -> None:
        builder = current()
        position = builder.position
        for node in block.nodes:
            builder.position = node.position
            self.visit(node)
        builder.position = position

    def visit(self, node: Node) -> None:
        if node.op is IF:
            self.visit_branch(node)
        elif node.op is LOOP:
            self.visit_loop(node)
        elif node.op is RECURSION or node.op is RECUR:
            self.visit_recursion(node)
        else:
            self.bind(node.results, emit_like(node, self.each(node.operands)))

    def spread(self, node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        """The new values that `node` hands on, where it used to hand `sources` to `targets`."""
        return self.each(sources)

    def gather(self, node: Node, targets: Sequence[Value], news: Sequence[Value]) -> None:
        """Receive what `spread` gave."""
        self.bind(targets, news)

    def result_types(self, node: Node) -> list[Type]:
        """Of what `gather` expects from a `recur`, which is made before its recursion is whole."""
        return [result.type for result in node.results]

    def copy_trip(self, loop: Node, index: Value, carried: Iterable[Value]) -> list[Value]:
        """Copy the body of a loop once, and give what it carries on."""
        (body,) = loop.blocks
        self.bind(body.params, [index, *carried])
        self.fill(body)
        return self.each(body.yields[1:])

    def visit_recursion(self, node: Node) -> None:
        (body,) = recursion_of(node).blocks

        def step(*params: Value) -> list[Value]:
            self.gather(node, body.params, params)
            self.fill(body)
            return self.spread(node, body.yields, node.results)

        arguments = self.spread(node, node.operands, body.params)
        results = (
            recursion(arguments, step) if node.blocks else recur(arguments, self.result_types(node))
        )
        self.gather(node, node.results, results)

    def visit_branch(self, node: Node) -> None:
        def arm(block: Block) -> list[Value]:
            self.fill(block)
            return self.spread(node, block.yields, node.results)

        then, otherwise = node.blocks
        results = branch(
            self[node.operands[0]], lambda: arm(then), lambda: arm(otherwise), **node.attrs
        )
        self.gather(node, node.results, results)

    def visit_loop(self, node: Node) -> None:
        (body,) = node.blocks
        index, *params = body.params

        def step(new_index: Value, *carried: Value) -> list[Value]:
            self.new[index] = new_index
            self.gather(node, params, carried)
            self.fill(body)
            return [self[body.yields[0]], *self.spread(node, body.yields[1:], params)]

        limit, go = self.each(node.operands[:2])
        initial = self.spread(node, node.operands[2:], params)
        self.new[node.results[0]], *results = loop(limit, go, initial, step, **node.attrs)
        self.gather(node, node.results[1:], results)


def emit_like(node: Node, operands: Sequence[Value]) -> Sequence[Value]:
    if node.op is CALL:
        return call(node.attrs["function"], *operands)
    return current().emit(node.op, operands, node.attrs)


def copy_params(params: Sequence[Value], block: Block) -> list[Value]:
    copies = [block.add_param(param.type) for param in params]
    for param, copy in zip(params, copies, strict=True):
        copy.limits = param.limits
    return copies


def inline(
    function: Function, arguments: Sequence[Value], copier: Rewriter | None = None
) -> list[Value]:
    copier = copier or Rewriter()
    copier.bind(function.body.params, arguments)
    copier.fill(function.body)
    return copier.each(function.body.yields)
