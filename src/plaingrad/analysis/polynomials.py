"""Offsets as polynomials in the integers that are known only at run time.

A polynomial with no variable is a plain `int`, so static shapes cost only Python's arithmetic.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from plaingrad import ops
from plaingrad.ir import Dim, Value

Monomial: TypeAlias = tuple[Value, ...]
Integer: TypeAlias = "int | Polynomial"
MOST_TERMS = 16
TYPICAL = 1009


@dataclass(frozen=True)
class Polynomial:
    terms: frozenset[tuple[Monomial, int]]

    def __add__(self, other: Integer) -> Integer:
        return collected([*self.terms, *terms_of(other)])

    def __mul__(self, other: Integer) -> Integer:
        return collected(
            (tuple(sorted(a + b, key=lambda x: x.serial)), v * w)
            for a, v in self.terms
            for b, w in terms_of(other)
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Integer:
        return self * -1

    def __sub__(self, other: Integer) -> Integer:
        return self + -other

    def __rsub__(self, other: Integer) -> Integer:
        return -self + other


def terms_of(x: Integer) -> Iterable[tuple[Monomial, int]]:
    return [((), x)] if isinstance(x, int) else x.terms


def variables_of(x: Integer) -> Iterator[Value]:
    return (variable for monomial, _ in terms_of(x) for variable in monomial)


def collected(terms: Iterable[tuple[Monomial, int]]) -> Integer:
    weights: dict[Monomial, int] = defaultdict(int)
    for monomial, weight in terms:
        weights[monomial] += weight
    if not any(weight for monomial, weight in weights.items() if monomial):
        return weights[()]
    return Polynomial(frozenset(term for term in weights.items() if term[1]))


def polynomial(x: Dim) -> Integer:
    form = ops.affine(x)
    terms: list[tuple[Monomial, int]] = [((), form.constant)]
    for term, weight in form.terms.items():
        factors = term.made_by(ops.multiply)
        inner = list(terms_of(polynomial(factors[0]) * polynomial(factors[1]))) if factors else []
        is_opaque = not 0 < len(inner) <= MOST_TERMS
        terms += [((term,), weight)] if is_opaque else [(m, weight * w) for m, w in inner]
    return collected(terms)


def lowest(x: Integer) -> int:
    """A lower bound. Each variable is counted from its own, so `n * n - n` comes out right."""
    if isinstance(x, int):
        return x
    shifted: Integer = 0
    for monomial, weight in x.terms:
        product: Integer = weight
        for variable in monomial:
            product *= collected([((variable,), 1), ((), ops.bounds(variable)[0])])
        shifted += product
    return sum(
        weight * math.prod(high - low for low, high in map(ops.bounds, monomial))
        for monomial, weight in terms_of(shifted)
        if weight < 0 or not monomial
    )


def likely(x: Integer) -> int:
    """For ordering and for guesses, on which no conclusion may rest."""
    if isinstance(x, int):
        return x
    return sum(
        weight * math.prod(max(low, min(high, TYPICAL)) for low, high in map(ops.bounds, monomial))
        for monomial, weight in x.terms
    )
