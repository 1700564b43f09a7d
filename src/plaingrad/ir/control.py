"""Control flow: `if`, `loop`, `recursion` and `call`.

    results = if(condition) { yield ... } else { yield ... }

    trips, *results = loop(limit, go, *initial) { index, *carried: yield go, *carried }

    results = recursion(*arguments) { *params: ... recur(*arguments) ...; yield ... }

A recursion is a block that can call itself, with `recur`. It takes and gives scalars, and uses the
values around it as any block does.

A loop runs while `go` holds and fewer than `limit` trips are done, so it is `for`, `while` and
`for` with `break` at once. An array keeps its shape from trip to trip, and from arm to arm.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypedDict, Unpack

from plaingrad.ir.builder import current
from plaingrad.ir.nodes import TRUE, Block, Const, Function, Node, Op, Value, as_dim, as_value
from plaingrad.ir.types import INDEX, Dim, Type, likely_length

# The limit of a loop that has none: years of trips, yet small enough to do arithmetic on.
FOREVER = 2**56


class Control(Op):
    pure = False


IF, LOOP, CALL = Control("if"), Control("loop"), Control("call")
RECURSION, RECUR = Control("recursion"), Control("recur")


class LoopMarks(TypedDict, total=False):
    """What a loop's maker knows of it. None changes its meaning."""

    # Whose it is.
    is_users: bool  # it stands in the user's source
    promised: bool  # it is `prange`, whose word is taken for indices that come from data
    is_axis: bool  # it goes along an axis of a whole-array operation
    # What is known of its trips.
    independent: bool  # each touches memory of its own
    sweeps: bool  # each sweeps one derivative in another direction, along the same path
    twin: object  # it only sums, and may merge with its way back, which has the same token
    is_segment: bool  # they are those between two checkpoints
    # How it has been arranged on a CPU.
    registers: int  # how many vectors its lanes are to fill
    over_chunks: bool  # each trip takes a chunk of another loop's trips
    threads: int  # threads share its trips, of which there are at most so many
    out_of_turn: bool  # the trips inside it have left the user's order
    # And on a GPU.
    parallel: bool  # it is to be a kernel: its trips meet only in sums
    scatters: bool  # it stores at offsets that come from data
    claims: bool  # its trips write their numbers to settle which of them stores last


class BranchMarks(TypedDict, total=False):
    likely: bool  # the second arm is rare


class Carry(NamedTuple):
    initial: Value
    param: Value
    next: Value
    result: Value


def carries(loop: Node) -> Iterator[Carry]:
    (body,) = loop.blocks
    return map(Carry, loop.operands[2:], body.params[1:], body.yields[1:], loop.results[1:])


def is_counted(loop: Node) -> bool:
    """Whether the loop always runs to its limit."""
    return loop.operands[1] is TRUE and loop.blocks[0].yields[0] is TRUE


def is_rare(arm: Block) -> bool:
    return bool(arm.owner and arm.owner.attrs.get("likely") and arm is arm.owner.blocks[1])


def likely_trips(node: Node) -> int:
    """For weighing costs. Any node but a loop runs once."""
    if node.op is not LOOP:
        return 1
    limit = as_dim(node.operands[0])
    return max(likely_length(limit), 0) if is_counted(node) else min(likely_length(limit), 16)


def flows(node: Node) -> Iterator[tuple[Value, Value]]:
    """Each (source, target) where control flow hands a value on under another name."""
    if node.op is IF:
        for arm in node.blocks:
            yield from zip(arm.yields, node.results, strict=True)
    elif node.op is LOOP:
        for carry in carries(node):
            yield carry.initial, carry.param
            yield carry.next, carry.param
            yield carry.param, carry.result
    elif node.op is RECURSION:
        (body,) = node.blocks
        for each in node, *recurs(node):
            yield from zip(each.operands, body.params, strict=True)
            yield from zip(body.yields, each.results, strict=True)


def recursion_of(node: Node) -> Node:
    """The recursion that a node enters."""
    while node.op is not RECURSION:
        assert node.block.owner is not None
        node = node.block.owner
    return node


def loops_within(node: Node) -> list[Node]:
    return [x for block in node.blocks for x in block.walk() if x.op is LOOP]


def loops_around(node: Node) -> Iterator[Node]:
    while owner := node.block.owner:
        node = owner
        if node.op is LOOP:
            yield node


def recurs(recursion: Node) -> list[Node]:
    inside = recursion.blocks[0].walk()
    return [node for node in inside if node.op is RECUR and recursion_of(node) is recursion]


def new_arm() -> Block:
    return Block(current().block)


def new_body(limit: Dim) -> Block:
    body = Block(current().block, as_value(limit))
    body.add_param(INDEX)
    return body


def finish_branch(
    condition: Value, then: Block, otherwise: Block, **marks: Unpack[BranchMarks]
) -> tuple[Value, ...]:
    types = [value.type for value in then.yields]
    return current().append(IF, [condition], dict(marks), types, [then, otherwise]).results


def finish_loop(
    body: Block, go: Value, initial: Sequence[Value], **marks: Unpack[LoopMarks]
) -> list[Value]:
    assert body.trip_limit is not None
    types = [param.type for param in body.params]
    node = current().append(LOOP, [body.trip_limit, go, *initial], dict(marks), types, [body])
    return list(node.results)


def branch(
    condition: Value,
    then: Callable[[], Sequence[Value]],
    otherwise: Callable[[], Sequence[Value]],
    **marks: Unpack[BranchMarks],
) -> Sequence[Value]:
    if isinstance(condition, Const):
        return then() if condition.data else otherwise()
    arms = new_arm(), new_arm()
    for arm, fill in zip(arms, (then, otherwise), strict=True):
        with current().inside(arm):
            arm.yields = tuple(fill())
    return finish_branch(condition, *arms, **marks)


def loop(
    limit: Dim,
    go: Value,
    initial: Sequence[Value],
    step: Callable[..., Sequence[Value]],
    **marks: Unpack[LoopMarks],
) -> list[Value]:
    """`step(index, *carried)` gives `(go, *carried)`. The results are `(trips, *carried)`."""
    if current().is_eager:
        trips, carried = 0, list(initial)
        while go is TRUE and (as_value(limit) > trips) is TRUE:
            go, *carried = step(as_value(trips), *carried)
            trips += 1
        return [as_value(trips), *carried]
    body = new_body(limit)
    for value in initial:
        body.add_param(value.type)
    with current().inside(body):
        body.yields = tuple(step(*body.params))
    return finish_loop(body, go, initial, **marks)


def repeat(
    count: Dim,
    initial: Sequence[Value],
    step: Callable[..., Sequence[Value]],
    **marks: Unpack[LoopMarks],
) -> list[Value]:
    """A counted loop: `step(index, *carried)` gives the next carried values."""
    return loop(count, TRUE, initial, lambda *params: (TRUE, *step(*params)), **marks)[1:]


def each(count: Dim, action: Callable[[Value], object], **marks: Unpack[LoopMarks]) -> None:
    """A counted loop that carries nothing."""

    def step(index: Value) -> list[Value]:
        action(index)
        return []

    repeat(count, [], step, **marks)


def finish_recursion(body: Block, arguments: Sequence[Value]) -> tuple[Value, ...]:
    types = [value.type for value in body.yields]
    return current().append(RECURSION, arguments, {}, types, [body]).results


def recursion(
    arguments: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> tuple[Value, ...]:
    body = new_arm()
    with current().inside(body):
        body.yields = tuple(step(*[body.add_param(value.type) for value in arguments]))
    return finish_recursion(body, arguments)


def recur(arguments: Sequence[Value], types: Sequence[Type]) -> tuple[Value, ...]:
    return current().append(RECUR, arguments, {}, types).results


def call(function: Function, *arguments: Value) -> tuple[Value, ...]:
    """Call a function of scalars that has no effects. Equal calls are made once."""
    builder, key = current(), (function, *arguments)
    node = builder.find(key)
    if node is None:
        types = [value.type for value in function.body.yields]
        node = builder.append(CALL, arguments, {"function": function}, types)
        builder.block.known[key] = node
    return node.results
