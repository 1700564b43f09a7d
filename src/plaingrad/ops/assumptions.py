"""What enclosing branches say about integers, as `if i > 0` does of `i - 1`."""

from __future__ import annotations

from collections.abc import Iterator

from plaingrad.ir import FALSE, IF, INDEX, TRUE, Block, Dim, Value, current
from plaingrad.ops import arithmetic as op
from plaingrad.ops.integers import Affine, exact, highest

DEEPEST_CONDITION = 6


def is_at_least(x: Dim, y: Dim) -> bool:
    """Whether that is sure in the current block. Outside it, it need not be."""
    shortfall = exact(y).plus(exact(x), -1)
    block: Block | None = current().block
    while block:
        for condition in block.assumed:
            if any(highest(shortfall.plus(fact)) <= 0 for fact in _facts(condition, True)):
                return True
        block = block.parent
    return False


def _facts(condition: Value, holds: bool, depth: int = DEEPEST_CONDITION) -> Iterator[Affine]:
    """Forms that are not negative if the condition has this truth."""
    node = condition.node
    if node is None or not node.operands or not depth:
        return
    first, last = node.operands[0], node.operands[-1]
    if node.op is op.invert:
        yield from _facts(first, not holds, depth - 1)
    elif node.op is (op.bitwise_and if holds else op.bitwise_or):
        yield from (fact for x in node.operands for fact in _facts(x, holds, depth - 1))
    elif node.op is IF:
        # As `and` and `or` leave it: one arm cannot give this truth, so the other one ran.
        outcomes = [arm.yields[node.results.index(condition)] for arm in node.blocks]
        for taken, (own, other) in (True, outcomes), (False, outcomes[::-1]):
            if other is (FALSE if holds else TRUE) or (other is first and taken == holds):
                yield from _facts(first, taken, depth - 1)
                yield from _facts(own, holds, depth - 1)
    elif node.op in (op.less, op.less_equal, op.equal) and first.type == INDEX:
        yield from _compared(first, last, node.op, holds)


def _compared(x: Value, y: Value, how: object, holds: bool) -> Iterator[Affine]:
    rise, fall, one = exact(y).plus(exact(x), -1), exact(x).plus(exact(y), -1), Affine({}, 1)
    if how is not op.equal:
        form, is_strict = rise if holds else fall, holds == (how is op.less)
        yield form.plus(one, -is_strict)
    elif holds:
        yield from (rise, fall)
    else:
        # What differs from the end of its range is inside it.
        yield from (a.plus(one, -1) for a, b in ((rise, fall), (fall, rise)) if highest(b) <= 0)
