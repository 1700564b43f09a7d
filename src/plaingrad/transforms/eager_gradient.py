"""A gradient on the eager tier: CPython runs the function, and its linear part runs backwards."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import derive, ir, ops
from plaingrad.eager import interpret
from plaingrad.eager.hooks import Hooks
from plaingrad.eager.recorder import Buffer, Dual, Recorder
from plaingrad.errors import NotDifferentiableError
from plaingrad.library.registry import PROXIES, load_extensions, unsupported
from plaingrad.library.tracers import TIER, Array, Scalar, Tracer
from plaingrad.library.values import dtype_of, is_weak, value_of
from plaingrad.transforms.results import item_of, rebuilder


def rebuilt(thing: Any, leaf: Callable[[Any], Any]) -> Any:
    structure = rebuilder(thing)
    if structure is None:
        return leaf(thing)
    keys, make = structure
    items = [rebuilt(item_of(thing, key), leaf) for key in keys]
    return make(*items) if make else tuple(items)


class _Variables:
    """The leaves to differentiate. Each works on a copy, so that each is its own variable."""

    def __init__(self, hooks: Hooks, recorder: Recorder) -> None:
        self.hooks, self.recorder = hooks, recorder
        self.leaves: list[tuple[Any, Tracer | None]] = []

    def trace(self, leaf: Any) -> Any:
        tracer: Any = None
        if type(leaf) is np.ndarray and leaf.dtype.kind in "fcV":
            own = leaf.copy(order="K")
            own.flags.writeable = leaf.flags.writeable
            tracer = self.hooks.arrays.wrap(own, is_new=True)
            dtype_of(tracer)
            tracer.region.buffer.shadow = self.recorder.block.add_param(ir.BUFFER)
            if own.strides != leaf.strides and not leaf.flags.forc:
                tracer.ranks = None
        elif isinstance(leaf, float | complex | np.inexact):
            tracer = Scalar(self.recorder.variable(ir.const(leaf, dtype_of(leaf))), is_weak(leaf))
        elif (
            isinstance(leaf, np.ndarray | dict | list | tuple) and type(leaf) is not np.ndarray
        ) or type(leaf) in PROXIES:
            raise unsupported(f"the gradient with respect to a {type(leaf).__name__}")
        self.leaves.append((leaf, tracer))
        return leaf if tracer is None else tracer

    def require_unshared(self, written_outside: list[Any], others: list[Any]) -> None:
        arrays = [(leaf, tracer) for leaf, tracer in self.leaves if isinstance(tracer, Array)]
        for k, (leaf, tracer) in enumerate(arrays):
            buffer = tracer.region.buffer
            is_written = isinstance(buffer, Buffer) and buffer.is_written
            rest = [x for j, (x, _) in enumerate(arrays) if j != k] + others
            if any(np.shares_memory(leaf, x) for x in written_outside + rest * is_written):
                raise NotDifferentiableError(
                    "the function writes to memory that a differentiated array shares with "
                    "another input, so the gradient has no one meaning",
                    "Pass a copy of one of them.",
                )

    def slopes(self, result: ir.Value) -> list[Any]:
        block = self.recorder.block
        block.yields = (result.tangent,) if isinstance(result, Dual) else ()
        backwards = derive.transpose(ir.Function("linear", block), 0)
        regions = [tracer.region for _, tracer in self.leaves if isinstance(tracer, Array)]
        shadows = [
            ops.Memory(np.zeros(ops.packed(x.shape, x.dtype.itemsize)[1], np.uint8))
            for x in regions
        ]
        numbers = iter(interpret(backwards, *shadows, *[1.0] * len(block.yields)))
        arrays = (
            shadow.view(0, x.shape, x.strides, x.dtype)
            for shadow, x in zip(shadows, regions, strict=True)
        )
        return [
            None if tracer is None else next(arrays if isinstance(tracer, Array) else numbers)
            for _, tracer in self.leaves
        ]


def eager_gradient(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    separate: Callable[[Any], list[Any]],
) -> tuple[list[Any], dict[int, Any]]:
    """`separate` splits the result into its value and any aux. Gives those, and the gradients."""
    load_extensions()
    hooks, recorder = Hooks(), Recorder()
    variables, chosen = _Variables(hooks, recorder), sorted(set(positions))

    def plain(leaf: Any) -> Any:
        leaf = hooks.arrays.unwrap(leaf) if isinstance(leaf, Tracer) else leaf
        return copy.copy(leaf) if isinstance(leaf, np.ndarray) else leaf

    token = TIER.set(hooks)
    try:
        with ir.using(recorder):
            traced = [
                rebuilt(x, variables.trace) if k in chosen else hooks.load(x)
                for k, x in enumerate(args)
            ]
            named = {name: hooks.load(x) for name, x in kwargs.items()}
            parts = separate(hooks.load(hooks.callee(hooks.load(function))(*traced, **named)))
            result, outputs = (
                value_of(parts[0]),
                [plain(parts[0]), *map(partial(rebuilt, leaf=plain), parts[1:])],
            )
    finally:
        TIER.reset(token)
        hooks.journal.undo()
        written = hooks.arrays.restore()
        if hooks.refusal:
            raise hooks.refusal from None
    variables.require_unshared(written, hooks.arrays.outside)
    slopes = iter(variables.slopes(result))
    outputs[0] = outputs[0][()] if isinstance(outputs[0], np.ndarray) else outputs[0]
    return outputs, {k: rebuilt(args[k], lambda _: next(slopes)) for k in chosen}
