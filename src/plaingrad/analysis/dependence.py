"""Whether two accesses in loops may touch the same bytes, and how many trips apart."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from plaingrad import ops
from plaingrad.analysis.buffers import Buffers, lie_apart
from plaingrad.analysis.polynomials import (
    Integer,
    Monomial,
    collected,
    likely,
    lowest,
    polynomial,
    terms_of,
    variables_of,
)
from plaingrad.ir import Block, Node, Value

MOST_CASES = 4
Range = tuple[Integer, Integer]  # with both ends


class Span(NamedTuple):
    """`stride` times each integer from `low` to `high`."""

    stride: Integer
    low: Integer
    high: Integer


ANYWHERE = Span(1, -(2**63), 2**63)


class Pattern(NamedTuple):
    """Where accesses lie, but for a constant: at `fixed`, plus a step for each trip of each of some
    nested loops, plus one choice from each span."""

    buffer: Value
    op: ops.Access
    size: int
    fixed: Integer
    steps: tuple[Integer, ...]
    spans: tuple[Span, ...]
    is_steady: bool  # the buffer is the same one in every trip
    is_exact: bool  # no part of the offset comes from data


# The constants that go with each pattern. An unrolled body has many for few patterns.
Footprint = dict[Pattern, set[int]]


def footprint(accesses: Iterable[Node], loops: Sequence[Node]) -> Footprint:
    """The loops are listed outermost first."""
    found: Footprint = defaultdict(set)
    for node in accesses:
        pattern, constant = _locate(node, [loop.blocks[0] for loop in loops])
        found[pattern].add(constant)
    return found


def _locate(node: Node, bodies: Sequence[Block]) -> tuple[Pattern, int]:
    assert isinstance(node.op, ops.Access)
    region, scope = ops.Region.of(node), bodies[0]
    parts: dict[Monomial, list[tuple[Monomial, int]]] = defaultdict(list)
    for monomial, weight in terms_of(0 if region.is_scattered else polynomial(region.offset)):
        varying = tuple(x for x in monomial if scope.encloses(x.block))
        parts[varying].append((tuple(x for x in monomial if x not in varying), weight))
    outer = parts.pop((), [])
    steps = tuple(collected(parts.pop((body.params[0],), [])) for body in bodies)
    spans = [Span(collected(terms), *_range(varying, scope)) for varying, terms in parts.items()]
    for dim, stride in zip(region.shape, region.strides, strict=True):
        varies = any(isinstance(x, Value) and scope.encloses(x.block) for x in (dim, stride))
        spans.append(ANYWHERE if varies else Span(polynomial(stride), 0, polynomial(dim) - 1))
    spans += [ANYWHERE] * region.is_scattered
    is_exact = not region.is_scattered and all(
        len(x) == 1 and x[0].trip_limit is not None for x in parts
    )
    fixed = collected(term for term in outer if term[0])
    place = region.dtype.itemsize, fixed, steps, tuple(spans)
    is_steady = not scope.encloses(region.buffer.block)
    return Pattern(region.buffer, node.op, *place, is_steady, is_exact), sum(
        weight for monomial, weight in outer if not monomial
    )


def _range(varying: Monomial, scope: Block) -> Range:
    if len(varying) > 1:
        most = math.prod(max(map(abs, ops.bounds(x))) for x in varying)
        return -most, most
    if varying[0].trip_limit is not None:
        limit = polynomial(varying[0].trip_limit)
        if not any(scope.encloses(x.block) for x in variables_of(limit)):
            return 0, limit - 1
    return ops.bounds(varying[0])


def meetings(
    first: Footprint,
    second: Footprint,
    trips: Sequence[Integer],
    distances: Sequence[Range],
    buffers: Buffers,
) -> Iterator[tuple[Pattern, Pattern]]:
    """The patterns, not both reads, that may touch one byte when `second` runs that many trips
    after `first`. Each loop makes at most `trips`."""
    for a, starts in first.items():
        for b, others in second.items():
            if not (a.op.writes or b.op.writes) or not buffers.may_alias(a.buffer, b.buffer):
                continue
            if a.is_steady and b.is_steady and buffers.are_apart(a.buffer, b.buffer):
                continue
            if a.buffer is not b.buffer or not _miss(a, starts, b, others, trips, distances):
                yield a, b


def _miss(
    a: Pattern,
    starts: set[int],
    b: Pattern,
    others: set[int],
    trips: Sequence[Integer],
    distances: Sequence[Range],
) -> bool:
    if lie_apart(variables_of(a.fixed), variables_of(b.fixed)):
        return True
    spans = [*b.spans, *[Span(-stride, low, high) for stride, low, high in a.spans]]
    for one, other, count, distance in zip(a.steps, b.steps, trips, distances, strict=True):
        spans += [Span(other, *distance), Span(other - one, 0, count - 1)]
    ordered = _ordered(spans)
    if ordered is None:
        return False
    shift = a.fixed - b.fixed

    def misses(least: int, most: int) -> bool:
        return _avoid(ordered, shift + (least - b.size + 1), shift + (most + a.size - 1))

    if misses(min(starts) - max(others), max(starts) - min(others)):
        return True
    gaps = {start - other for start in starts for other in others}
    return len(gaps) > 1 and all(misses(gap, gap) for gap in sorted(gaps, key=abs))


def _ordered(spans: Iterable[Span]) -> list[Span] | None:
    """With positive strides, each once, the widest first. None if a sign is not known."""
    ranges: dict[Integer, Range] = {}
    for stride, low, high in spans:
        if stride == 0:
            continue
        if likely(stride) < 0:
            stride, low, high = -stride, -high, -low
        if lowest(stride) < 0:
            return None
        so_far = ranges.get(stride, (0, 0))
        ranges[stride] = so_far[0] + low, so_far[1] + high
    return sorted((Span(s, *ends) for s, ends in ranges.items()), key=lambda x: -likely(x.stride))


def _extent(spans: Sequence[Span]) -> Range:
    return sum(x.stride * x.low for x in spans), sum(x.stride * x.high for x in spans)


def _avoid(spans: Sequence[Span], low: Integer, high: Integer) -> bool:
    """Whether no choice from the spans has its sum between `low` and `high`. As with the digits of
    a number, the widest stride leaves few choices that the rest could make up for."""
    least, most = _extent(spans)
    if lowest(least - high) > 0 or lowest(low - most) > 0:
        return True
    if not spans:
        return False
    (stride, start, end), (least, most) = spans[0], _extent(spans[1:])
    width = max(likely(stride), 1)
    first, last = -(likely(most - low) // width), likely(high - least) // width
    is_first, is_last = isinstance(start, int) and first <= start, False
    if isinstance(start, int):
        first = max(first, start)
    if isinstance(end, int):
        is_last, last = last >= end, min(last, end)
    return (
        last - first < MOST_CASES
        and (is_first or lowest(low - most - stride * (first - 1)) > 0)
        and (is_last or lowest(stride * (last + 1) + least - high) > 0)
        and all(
            _avoid(spans[1:], low - stride * k, high - stride * k) for k in range(first, last + 1)
        )
    )
