"""Index arithmetic: affine forms, bounds, and the rewrites that use them.

Equal sums get one canonical spelling, so equal shapes are the same value, and comparisons that
the loop bounds decide are folded, which removes most index checks before they exist.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from plaingrad.ir import (
    FALSE,
    INDEX,
    LOOP,
    TRUE,
    Const,
    Dim,
    DType,
    Value,
    as_value,
    current,
    rewrite,
)
from plaingrad.ops import arithmetic as op

LOWEST, HIGHEST = -(2**63), 2**63 - 1
MOST_TERMS = 6
SEARCH_DEPTH = 5
Bounds = tuple[int, int]


class Affine(NamedTuple):
    """`constant + sum(weight * term)`. The value is this modulo 2**64."""

    terms: dict[Value, int]
    constant: int

    def plus(self, other: Affine, times: int = 1) -> Affine:
        terms = dict(self.terms)
        for term, weight in other.terms.items():
            terms[term] = terms.get(term, 0) + times * weight
            if not terms[term]:
                del terms[term]
        return Affine(terms, self.constant + times * other.constant)

    def without(self, term: Value) -> Affine:
        return Affine({t: w for t, w in self.terms.items() if t is not term}, self.constant)


class _Facts(NamedTuple):
    form: Affine
    bounds: Bounds
    exact: bool  # nothing wrapped, so the form is the value


ZERO = Affine({}, 0)


def affine(x: Dim) -> Affine:
    return Affine({}, x) if isinstance(x, int) else _facts(x).form


def bounds(x: Dim) -> Bounds:
    if isinstance(x, int):
        return x, x
    return _facts(x).bounds if x.type == INDEX else _elementwise_bounds(x)


def gap(x: Dim, y: Dim) -> Bounds:
    """Bounds on x - y, worked out without overflow."""
    if isinstance(x, int) and isinstance(y, int):
        return x - y, x - y
    return _range(exact(x).plus(exact(y), -1))


def exact(x: Dim) -> Affine:
    return affine(x) if isinstance(x, int) or _facts(x).exact else Affine({x: 1}, 0)


def _facts(x: Value) -> _Facts:
    if x.facts is None:
        x.facts = _work_out(x)
    return x.facts  # type: ignore[no-any-return]


def _work_out(x: Value) -> _Facts:
    if isinstance(x, Const):
        return _Facts(Affine({}, int(x.data)), (int(x.data), int(x.data)), True)
    form = _combine(x.node.op, *x.node.operands) if x.node and x.node.op in _AFFINE else None
    if form is None:
        return _Facts(Affine({x: 1}, 0), _term_bounds(x), True)
    low, high = _range(form)
    fits = low >= LOWEST and high <= HIGHEST
    return _Facts(form, (low, high) if fits else (LOWEST, HIGHEST), fits)


_AFFINE = (op.add, op.subtract, op.negative, op.multiply)


def _combine(kind: object, *operands: Value) -> Affine | None:
    first, last = affine(operands[0]), affine(operands[-1])
    if kind is op.negative:
        form = ZERO.plus(first, -1)
    elif kind is not op.multiply:
        form = first.plus(last, 1 if kind is op.add else -1)
    elif first.terms and last.terms:
        return None
    else:
        form = ZERO.plus(first, last.constant) if first.terms else ZERO.plus(last, first.constant)
    numbers = form.constant, *form.terms.values()
    fits = min(numbers) >= LOWEST and max(numbers) <= HIGHEST
    return form if fits and len(form.terms) <= MOST_TERMS else None


def _term_bounds(x: Value) -> Bounds:
    if (limit := x.trip_limit) is not None:
        return 0, max(bounds(limit)[1] - 1, 0)
    if x.node and x.node.op is LOOP and x is x.node.results[0]:
        return 0, max(bounds(x.node.operands[0])[1], 0)
    return x.limits or _elementwise_bounds(x)


def _elementwise_bounds(x: Value) -> Bounds:
    if x.dtype.kind == "b":
        return 0, 1
    widest = _extremes(x.dtype)
    if x.node is None or x.node.op not in _BOUNDS or x.shape or x.dtype != INDEX.dtype:
        return widest
    operands = x.node.operands
    if any(operand.dtype.kind not in "biu" for operand in operands):
        return widest
    found = _BOUNDS[x.node.op](*map(bounds, operands))
    return found if found and widest[0] <= found[0] and found[1] <= widest[1] else widest


@cache
def _extremes(dtype: DType) -> Bounds:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _product_bounds(x: Bounds, y: Bounds) -> Bounds:
    corners = [a * b for a in x for b in y]
    return min(corners), max(corners)


_BOUNDS: dict[object, Callable[..., Bounds | None]] = {
    op.add: lambda x, y: (x[0] + y[0], x[1] + y[1]),
    op.subtract: lambda x, y: (x[0] - y[1], x[1] - y[0]),
    op.multiply: _product_bounds,
    op.maximum: lambda x, y: (max(x[0], y[0]), max(x[1], y[1])),
    op.minimum: lambda x, y: (min(x[0], y[0]), min(x[1], y[1])),
    op.where: lambda _, x, y: (min(x[0], y[0]), max(x[1], y[1])),
    op.convert: lambda x: x,
    op.remainder: lambda x, y: (0, y[1] - 1) if y[0] > 0 else None,
    op.floor_divide: lambda x, y: (
        (min(x[0] // y[0], x[0] // y[1]), max(x[1] // y[0], x[1] // y[1])) if y[0] > 0 else None
    ),
}


def _range(form: Affine) -> Bounds:
    if len(form.terms) > 1:
        return -highest(ZERO.plus(form, -1)), highest(form)
    low = high = form.constant
    for term, weight in form.terms.items():
        ends = bounds(term)
        low, high = low + weight * ends[weight < 0], high + weight * ends[weight > 0]
    return low, high


def highest(form: Affine, depth: int = SEARCH_DEPTH) -> int:
    """An upper bound. The latest term is replaced by what bounds it, so `i - n` is below 0."""
    plain = form.constant + sum(w * bounds(t)[w > 0] for t, w in form.terms.items())
    if not depth or len(form.terms) < 2:
        return plain
    term = max(form.terms, key=lambda t: t.serial)
    weight, rest = form.terms[term], form.without(term)

    def instead(other: Affine) -> int:
        return highest(rest.plus(other, weight), depth - 1)

    if weight > 0 and (limit := term.trip_limit) is not None:
        return min(plain, instead(exact(limit)) - weight)
    if weight > 0 and (pair := term.made_by(op.remainder)) and bounds(pair[1])[0] > 0:
        return min(plain, instead(exact(pair[1])) - weight)
    if pair := term.made_by(op.maximum) or term.made_by(op.minimum):
        pick = max if bool(term.made_by(op.maximum)) == (weight > 0) else min
        return min(plain, pick(instead(exact(side)) for side in pair))
    return min(plain, instead(Affine({}, bounds(term)[weight > 0])))


def _spell(form: Affine) -> Value:
    """Outer terms come first, so that their sum is made outside the inner loops."""
    emit = current().emit_as_is
    total = None
    for term in sorted(form.terms, key=lambda t: (t.block.depth if t.block else 0, t.serial)):
        weight = form.terms[term]
        part = term if weight == 1 else emit(op.multiply, [term, as_value(weight)], {})[0]
        total = part if total is None else emit(op.add, [total, part], {})[0]
    if total is None:
        return as_value(form.constant)
    return emit(op.add, [total, as_value(form.constant)], {})[0] if form.constant else total


def _canonical(kind: object, *operands: Value) -> Value | None:
    if operands[0].type != INDEX or operands[-1].type != INDEX:
        return None
    if (form := _combine(kind, *operands)) is not None:
        return _spell(form)
    if kind is op.multiply and operands[0].serial > operands[1].serial:
        return operands[1] * operands[0]
    return None


for _kind in _AFFINE:
    _kind.rewrites.append(partial(_canonical, _kind))


def _decide(x: Value, y: Value, verdict: Callable[[int, int], Value | None]) -> Value | None:
    return verdict(*gap(x, y)) if x.type == INDEX == y.type else None


@rewrite(op.less)
def decide_less(x: Value, y: Value) -> Value | None:
    return _decide(x, y, lambda low, high: TRUE if high < 0 else FALSE if low >= 0 else None)


@rewrite(op.less_equal)
def decide_less_equal(x: Value, y: Value) -> Value | None:
    return _decide(x, y, lambda low, high: TRUE if high <= 0 else FALSE if low > 0 else None)


@rewrite(op.equal)
def decide_equal(x: Value, y: Value) -> Value | None:
    return _decide(x, y, lambda lo, hi: TRUE if lo == hi == 0 else None if lo <= 0 <= hi else FALSE)


@rewrite(op.maximum)
def decide_maximum(x: Value, y: Value) -> Value | None:
    return _decide(x, y, lambda low, high: x if low >= 0 else y if high <= 0 else None)


@rewrite(op.minimum)
def decide_minimum(x: Value, y: Value) -> Value | None:
    return _decide(x, y, lambda low, high: y if low >= 0 else x if high <= 0 else None)


@rewrite(op.product_overflows)
def decide_overflow(x: Value, y: Value) -> Value | None:
    low, high = _product_bounds(bounds(x), bounds(y))
    return FALSE if low >= LOWEST and high <= HIGHEST else None


def _divided_exactly(x: Value, y: Value) -> Affine | None:
    if x.type != INDEX or y.type != INDEX or not isinstance(y, Const) or y.data <= 0:
        return None
    form, divisor = exact(x), int(y.data)
    if any(weight % divisor for weight in form.terms.values()):
        return None
    return Affine({t: w // divisor for t, w in form.terms.items()}, form.constant // divisor)


@rewrite(op.floor_divide)
def divide_terms(x: Value, y: Value) -> Value | None:
    quotient = _divided_exactly(x, y)
    return None if quotient is None else _spell(quotient)


@rewrite(op.remainder)
def remainder_of_constant(x: Value, y: Value) -> Value | None:
    return None if _divided_exactly(x, y) is None else as_value(exact(x).constant) % y
