"""A gradient on the eager tier: CPython runs the function, and its linear part runs backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from plaingrad import eager, ir, ops
from plaingrad.library.derivatives import DIFFERENTIATOR, Values
from plaingrad.library.indexing import field
from plaingrad.library.registry import PROXIES, unsupported
from plaingrad.library.tracers import TIER, Array, Tracer
from plaingrad.library.values import allocate, as_array, is_weak, scalar, value_of
from plaingrad.transforms.results import item_of, rebuilder


def rebuilt(thing: Any, leaf: Callable[[Any], Any]) -> Any:
    structure = rebuilder(thing)
    if structure is None:
        return leaf(thing)
    keys, make = structure
    items = [rebuilt(item_of(thing, key), leaf) for key in keys]
    return make(*items) if make else tuple(items)


def _is_variable(leaf: Any) -> bool:
    if type(leaf) is np.ndarray:
        return leaf.dtype.kind in "fcV"
    if isinstance(leaf, np.ndarray | dict | list | tuple) or type(leaf) in PROXIES:
        raise unsupported(f"the gradient with respect to a {type(leaf).__name__}")
    return isinstance(leaf, float | complex | np.inexact)


def _fields(x: Any) -> list[Any]:
    names = isinstance(x, Array) and x.dtype.names
    return [part for name in names for part in _fields(field(x, name))] if names else [x]


def _like(x: Any, values: Iterator[ir.Value], weak: bool) -> Any:
    if not isinstance(x, Array):
        return scalar(next(values), weak and is_weak(x))
    array = allocate(x.region.shape, x.dtype, x.ranks)
    for part in _fields(array):
        ops.write(part.region, next(values))
    return array


def eager_gradient(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    separate: Callable[[Any], list[Any]],
) -> tuple[list[Any], dict[int, Any]]:
    """`separate` splits the result into its value and any aux. Gives those, and the gradients."""
    chosen = {k: args[k] for k in positions}
    found: list[Any] = []
    rebuilt(chosen, found.append)
    variables = list(filter(_is_variable, found))

    def replaced(news: Iterator[Any], others: Callable[[Any], Any]) -> Any:
        return rebuilt(chosen, lambda leaf: next(news) if _is_variable(leaf) else others(leaf))

    def differentiate() -> Any:
        session = DIFFERENTIATOR.get()
        assert session is not None
        sources = [as_array(x) if isinstance(x, np.ndarray) else x for x in variables]
        templates: list[Any] = []

        def body(inputs: Values) -> Values:
            remaining = iter(inputs)
            owns = [_like(x, remaining, weak=True) for x in sources]
            for leaf, own, source in zip(variables, owns, sources, strict=True):
                if isinstance(own, Array):
                    own.writeable = source.writeable
                    if own.region.strides != leaf.strides and not leaf.flags.forc:
                        own.ranks = None
                    session.note_variable(own, source)
            traced = replaced(iter(owns), lambda leaf: leaf)
            given = [traced.get(k, x) for k, x in enumerate(args)]
            parts = separate(session.invoke(function, given, kwargs))
            values: list[ir.Value] = []

            def take(leaf: Any) -> Any:
                adopted = TIER.get().adopt(leaf) if type(leaf) is np.ndarray else None
                leaf = leaf if adopted is None else adopted
                if isinstance(leaf, Tracer):
                    values.extend(map(value_of, _fields(leaf)))
                return leaf

            templates.extend(rebuilt(parts, take))
            return values

        inputs = [value_of(part) for x in sources for part in _fields(x)]
        values, linear = session.linearise(body, inputs)
        seeds = [ops.zeros(x.type) for x in values]
        if isinstance(templates[0], Tracer):
            seeds[0] = ir.const(1, values[0].dtype)
        slopes, remaining = iter(linear.pull(seeds)), iter(values)
        outputs = rebuilt(
            templates, lambda x: _like(x, remaining, True) if isinstance(x, Tracer) else x
        )
        return outputs, replaced((_like(x, slopes, False) for x in sources), lambda _: None)

    outputs, gradients = eager.run(differentiate, (), {}, rebuilt)
    outputs[0] = outputs[0][()] if isinstance(outputs[0], np.ndarray) else outputs[0]
    return outputs, gradients
