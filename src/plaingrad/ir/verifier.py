"""Holds a function to the rules of the IR: scope, order and types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from plaingrad.ir.control import (
    CALL,
    IF,
    RECUR,
    RECURSION,
    BranchMarks,
    Control,
    LoopMarks,
    recursion_of,
)
from plaingrad.ir.nodes import Block, Const, Function, Node, Value
from plaingrad.ir.printer import show
from plaingrad.ir.types import FLAG, INDEX, BufferType, Type


class InvalidIR(AssertionError):
    pass


def verify(function: Function) -> Function:
    try:
        _verify_block(function.body, set())
    except AssertionError as error:
        raise InvalidIR(f"{error}\n{show(function, positions=True)}") from error
    return function


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _verify_block(block: Block, defined: set[Value]) -> None:
    _define(block.params, block, defined)
    for node in block.nodes:
        _use(node.operands, node.op, defined)
        for inner in node.blocks:
            assert inner.parent is block and inner.owner is node, f"{node.op} has a stray block"
            _verify_block(inner, defined)
        assert _types(node.results) == _expected_types(node), f"{node.op} has the wrong type"
        _define(node.results, block, defined)
    _use(block.yields, "a yield", defined)
    defined.difference_update(block.params, *[node.results for node in block.nodes])


def _define(values: Sequence[Value], block: Block, defined: set[Value]) -> None:
    for value in values:
        assert value not in defined and value.block is block, "a value has two homes"
        if value.shape:
            _use([dim for dim in value.shape if isinstance(dim, Value)], "a shape", defined)
        defined.add(value)


def _use(values: Sequence[Value], user: object, defined: set[Value]) -> None:
    for value in values:
        assert value in defined or isinstance(value, Const), f"{user} uses an undefined value"


def _expected_types(node: Node) -> list[Type]:
    if not isinstance(node.op, Control):
        return list(node.op.infer(*node.operands, **node.attrs))
    if node.op in (CALL, RECURSION, RECUR):
        body = node.attrs["function"].body if node.op is CALL else recursion_of(node).blocks[0]
        assert _types(node.operands) == _types(body.params), "a call has the wrong arguments"
        return _types(body.yields)
    marks = BranchMarks if node.op is IF else LoopMarks
    assert marks.__optional_keys__.issuperset(node.attrs), f"{node.op} has an unknown mark"
    if node.op is IF:
        then, otherwise = node.blocks
        types = _types(then.yields)
        assert _types(node.operands) == [FLAG], "the condition of an if is not a flag"
        assert types == _types(otherwise.yields), "the arms of an if yield different types"
    else:
        (body,) = node.blocks
        types = _types(body.params)
        assert _types(node.operands) == [INDEX, FLAG, *types[1:]], "a loop starts with other types"
        assert _types(body.yields) == [FLAG, *types[1:]], "a loop yields other types"
    assert BufferType(grows=True) not in types, "a list is chosen at run time"
    return types
