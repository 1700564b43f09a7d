"""Einstein summation, as a sequence of products of pairs."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import BOOL, INT64, Dim, DType, Value
from plaingrad.library.arrays import views
from plaingrad.library.arrays.indexing import element
from plaingrad.library.arrays.reshaping import order_letter
from plaingrad.library.broadcasting import broadcast_shapes, joint_ranks, same, value_as
from plaingrad.library.elementwise.ufuncs import deliver
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.tracers import Array, Ranks, Tracer
from plaingrad.library.values import (
    as_array,
    cast,
    known_index,
    product,
    require_castable,
    result_type,
    supported,
)

# An axis is labelled by its letter's place here, or if an ellipsis covers it, from -1 leftwards.
LETTERS = string.ascii_uppercase + string.ascii_lowercase
Labels = list[int]


class Term(NamedTuple):
    value: Value
    labels: Labels

    def sum_to(self, kept: Sequence[int]) -> Term:
        gone = [axis for axis, label in enumerate(self.labels) if label not in kept]
        return Term(ops.sum_over(self.value, gone), [k for k in self.labels if k in kept])

    def spread(self, labels: Labels, lengths: dict[int, Dim]) -> Value:
        axes = tuple(self.labels.index(k) if k in self.labels else None for k in labels)
        return ops.arrange(self.value, *[lengths[k] for k in labels], axes=axes)


def _reshaped(x: Value, shape: Sequence[Dim]) -> Value:
    if x.shape == tuple(shape):
        return x
    strides = ops.packed(tuple(shape), x.dtype.itemsize)[0]
    return ops.read(ops.store(x)._replace(shape=tuple(shape), strides=strides))


def _multiply(a: Term, b: Term, kept: Labels, lengths: dict[int, Dim]) -> Term:
    a, b = a.sum_to(kept + b.labels), b.sum_to(kept + a.labels)
    shared = [k for k in a.labels if k in b.labels]
    batch, inner = [k for k in shared if k in kept], [k for k in shared if k not in kept]
    rows, columns = ([k for k in term.labels if k not in shared] for term in (a, b))
    if not (rows and inner and columns):
        # No element is used often enough to repay a copy into the shape of a matrix.
        larger, smaller = (a, b) if len(a.labels) >= len(b.labels) else (b, a)
        labels = list(dict.fromkeys(larger.labels + smaller.labels if inner else kept + shared))
        labels = [k for k in labels if k in a.labels + b.labels]
        return Term(a.spread(labels, lengths) * b.spread(labels, lengths), labels).sum_to(kept)

    def matrix(term: Term, *sides: Labels) -> Value:
        shape = [lengths[k] for k in batch] + [
            product([lengths[k] for k in side]) for side in sides
        ]
        return _reshaped(term.spread([*batch, *sides[0], *sides[1]], lengths), shape)

    found = ops.matmul(matrix(a, rows, inner), matrix(b, inner, columns), zero_wins=False)
    labels = batch + rows + columns
    return Term(_reshaped(found, [lengths[k] for k in labels]), labels)


def _order(terms: Sequence[Term], output: Labels) -> list[tuple[int, ...]]:
    """Which terms to multiply at each step. Their product goes to the end of the list."""
    if len(terms) < 3:
        return [tuple(range(len(terms)))]
    names = list(dict.fromkeys(k for term in terms for k in term.labels))
    if len(names) > len(LETTERS):
        raise unsupported(f"a contraction over more than {len(LETTERS)} indices")
    arguments: list[Any] = []
    for value, labels in terms:
        shape = [ir.likely_length(dim) for dim in value.shape]
        arguments += [np.broadcast_to(False, shape), [names.index(k) for k in labels]]
    arguments.append([names.index(k) for k in output])
    search = "optimal" if len(terms) < 6 else "greedy"
    steps: list[Any] = np.einsum_path(*arguments, optimize=(search, 2**62))[0]
    return steps[1:]


def contract(
    arrays: Sequence[Array], inputs: Sequence[Labels], output: Labels, dtype: DType
) -> Value:
    """No label may come twice in one operand. An axis of length 1 broadcasts."""
    lengths: dict[int, Dim] = {}
    for array, labels in zip(arrays, inputs, strict=True):
        for label, dim in zip(labels, array.region.shape, strict=True):
            (lengths[label],) = broadcast_shapes((lengths.get(label, 1),), (dim,))
    working = INT64 if dtype == BOOL else dtype
    terms = [
        Term(cast(value_as(array, tuple(lengths[k] for k in labels), dtype), working), labels)
        for array, labels in zip(arrays, inputs, strict=True)
    ]
    for step in _order(terms, output):
        chosen = [terms.pop(k) for k in sorted(step, reverse=True)]
        while len(chosen) > 1:
            a, b = chosen.pop(), chosen.pop()
            kept = output + [k for term in terms + chosen for k in term.labels]
            chosen.append(_multiply(a, b, kept, lengths))
        terms += chosen
    return cast(terms[0].sum_to(output).spread(output, lengths), dtype)


def _tokens(subscripts: Any) -> list[Any]:
    """Labels and ellipses, from a string or a list."""
    if isinstance(subscripts, str):
        letters = subscripts.replace(" ", "").replace("...", " ")
        if odd := set(letters) - {*LETTERS, " "}:
            raise ValueError(f"invalid subscript '{min(odd)}' in einstein sum subscripts string")
        return [... if letter == " " else LETTERS.index(letter) for letter in letters]
    tokens = [x if x is ... else known_index(x, "a subscript") for x in subscripts]
    if any(x is not ... and not 0 <= x < len(LETTERS) for x in tokens):
        raise ValueError(f"subscript is not within the valid range [0, {len(LETTERS)})")
    return tokens


def _labels(tokens: list[Any], covered: int) -> Labels:
    if tokens.count(...) > 1:
        raise ValueError("einstein sum subscripts string contains more than one ellipsis")
    return [k for token in tokens for k in (range(-covered, 0) if token is ... else [token])]


def _parse(arguments: Sequence[Any]) -> tuple[list[Array], list[Labels], Labels]:
    if len(arguments) < 2:
        raise ValueError("must specify the subscripts and at least one operand")
    if isinstance(arguments[0], str):
        left, arrow, right = arguments[0].partition("->")
        operands, given, wanted = arguments[1:], left.split(","), right if arrow else None
    else:
        operands, given = arguments[:-1:2], list(arguments[1::2])
        wanted = arguments[-1] if len(arguments) % 2 else None
    if len(operands) != len(given):
        raise ValueError("the number of operands differs from that in the subscripts string")
    arrays, inputs = [as_array(x) for x in operands], []
    for array, tokens in zip(arrays, map(_tokens, given), strict=True):
        inputs.append(_labels(tokens, array.ndim - len(tokens) + 1))
        if len(inputs[-1]) != array.ndim:
            raise ValueError(f"the subscripts do not fit the axes of operand {len(inputs) - 1}")
    every = [k for labels in inputs for k in labels]
    once = sorted(k for k in every if k >= 0 and every.count(k) == 1)
    output = _labels([..., *once] if wanted is None else _tokens(wanted), -min([0, *every]))
    if len(set(output)) < len(output) or not set(output) <= set(every):
        raise ValueError("each output subscript must come once, and appear in an input")
    if any(k < 0 and k not in output for k in every):
        raise ValueError("output has more dimensions than subscripts given, but no '...' ellipsis")
    return arrays, inputs, output


def _diagonal(array: Array, labels: Labels) -> Array:
    """The view with one axis for each distinct label."""
    region = array.region
    groups = [
        [axis for axis, k in enumerate(labels) if k == each] for each in dict.fromkeys(labels)
    ]
    for first, *others in groups:
        for other in others:
            message = "dimensions for a repeated index don't match ({} != {})"
            pair = region.shape[first], region.shape[other]
            ops.check(same(*pair), ValueError, message, *pair)
    shape = tuple(region.shape[group[0]] for group in groups)
    strides = [functools.reduce(ops.add, [region.strides[k] for k in group]) for group in groups]
    ranks = array.ranks and tuple(max(array.ranks[k] for k in group) for group in groups)
    return Array(region._replace(shape=shape, strides=ir.as_shape(strides)), ranks, array.writeable)


def _aligned(array: Array, labels: Labels, wanted: Labels) -> Array:
    return views.rearranged(array, [labels.index(k) if k in labels else None for k in wanted])


def _inherited_ranks(arrays: Sequence[Array], inputs: Sequence[Labels], output: Labels) -> Ranks:
    """Those of an elementwise operation over the output's axes and then the summed ones."""
    every = output + sorted({k for labels in inputs for k in labels} - set(output))
    aligned = [_aligned(array, labels, every) for array, labels in zip(arrays, inputs, strict=True)]
    ranks = joint_ranks(aligned, len(every))
    return ranks and ranks[: len(output)]


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "safe",
) -> Any:
    """A good order of products is chosen whatever `optimize` says."""
    arrays, inputs, output = _parse(operands)
    arrays = list(map(_diagonal, arrays, inputs))
    inputs = [list(dict.fromkeys(labels)) for labels in inputs]
    if len(arrays) == 1 and out is None and len(inputs[0]) == len(output):
        view = _aligned(arrays[0], inputs[0], output)
        return view if output else element(view)
    given = arrays if out is None else [*arrays, out]
    dtype = result_type(*given) if dtype is None else supported(dtype)
    casts = [(x.dtype, dtype) for x in arrays] + [(dtype, x.dtype) for x in given[len(arrays) :]]
    for source, target in casts:
        require_castable(source, target, casting)
    layouts: dict[str, Ranks] = {"C": (), "F": tuple(range(1, len(output) + 1)), "A": None}
    layouts["K"] = None if optimize else _inherited_ranks(arrays, inputs, output)
    return deliver(contract(arrays, inputs, output, dtype), out, layouts[order_letter(order, "K")])


@implements(np.einsum_path)
def einsum_path(*operands: Any, optimize: Any = "greedy") -> Any:
    """It depends on the shapes alone."""

    def blank(x: Any) -> Any:
        if not isinstance(x, Tracer):
            return x
        return np.broadcast_to(
            0.0, [known_index(dim, "a length in einsum_path") for dim in x.shape]
        )

    return np.einsum_path(*map(blank, operands), optimize=optimize)
