"""Calls into Python that happen exactly when, and as often as, the program says."""

from __future__ import annotations

import ctypes
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import ArrayType, DType, Shape, Type, Value
from plaingrad.library.registry import implements
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import scalar, value_of


class Log:
    """What the effects of one call gave. If the call has to start again, they give that again,
    and so each still happens once."""

    def __init__(self) -> None:
        self._entries: dict[str, list[Any]] = defaultdict(list)
        self._replayed: dict[str, deque[Any]] = {}
        self._rewinds: dict[int, Callable[[], Any]] = {}
        self.is_kept = self.is_busy = False

    def remember(self, generator: Any) -> None:
        if self.is_kept and id(generator) not in self._rewinds:
            if bits := getattr(generator, "bit_generator", None):
                self._rewinds[id(generator)] = partial(setattr, bits, "state", bits.state)
            elif hasattr(generator, "getstate"):
                self._rewinds[id(generator)] = partial(generator.setstate, generator.getstate())
            else:
                self._rewinds[id(generator)] = partial(generator.set_state, generator.get_state())

    def rewind(self) -> None:
        """Python cannot replay the log, but it can at least make the same draws."""
        for rewind in self._rewinds.values():
            rewind()

    def start_again(self) -> None:
        """There is no need to add to the log, unless the next try may not be the last either."""
        self._replayed = {name: deque(entries) for name, entries in self._entries.items()}
        self.is_kept = False

    def next(self, name: str, run: Callable[[], Any]) -> Any:
        if replayed := self._replayed.get(name):
            return replayed.popleft()
        self.is_busy = True
        try:
            found = run()
        finally:
            self.is_busy = False
        if self.is_kept:
            self._entries[name].append(found)
        return found


LOG: ContextVar[Log | None] = ContextVar("log", default=None)


def logged(name: str, run: Callable[[], Any]) -> Any:
    log = open_log()
    return log.next(name, run) if log else run()


def open_log() -> Log | None:
    """A call that is made from inside an effect has nothing to do with that effect's log."""
    log = LOG.get()
    return log if log and not log.is_busy else None


def object_at(address: Any) -> Any:
    return ctypes.cast(int(address), ctypes.py_object).value


class Effect(ops.Foreign):
    """`effect[run, dtype, rank](*operands, *shape)` gives `run(*operands)`, if it has a dtype."""

    is_repeatable = False

    def __init__(self, name: str, has_effects: bool) -> None:
        super().__init__(name)
        self.has_effects = has_effects

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        shape = ir.as_shape(operands[len(operands) - attrs["rank"] :])
        return [] if attrs["dtype"] is None else [ArrayType(attrs["dtype"], shape)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        found = logged(self.name, partial(attrs["run"], *operands[: len(operands) - attrs["rank"]]))
        return [] if attrs["dtype"] is None else [found]

    def jvp(self, *args: Any, **attrs: Any) -> ops.Tangent:
        raise NotDifferentiableError(
            "cannot differentiate a random draw with respect to this parameter",
            "Draw from a fixed distribution, and transform the draw.",
        )


EFFECT = Effect("effect", has_effects=True)
READING = Effect("reading", has_effects=False)  # made afresh each time, but only if it is used


class Deferred:
    """A call of a pure Python function, such as `format`, on values known only at run time."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Any = ()) -> None:
        self.function = function
        self.tracers: list[Scalar | Array] = []
        self.arguments = self._template((tuple(args), dict(kwargs)))

    def _template(self, thing: Any) -> Any:
        """Containers are copied, since they may change before the call is made."""
        if isinstance(thing, Scalar | Array | Deferred):
            found = thing.tracers if isinstance(thing, Deferred) else [thing]
            self.tracers += found
        return _mapped(self._template, thing)

    def __call__(self, *contents: Any) -> Any:
        pairs = zip(self.tracers, contents, strict=True)
        return self._run({id(tracer): _as_python_has_it(tracer, x) for tracer, x in pairs})

    def _run(self, known: dict[int, Any]) -> Any:
        def filled(thing: Any) -> Any:
            if isinstance(thing, Deferred):
                return thing._run(known)
            return known[id(thing)] if id(thing) in known else _mapped(filled, thing)

        args, kwargs = filled(self.arguments)
        return self.function(*args, **kwargs)


def _mapped(change: Callable[[Any], Any], thing: Any) -> Any:
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), map(change, thing))
    if isinstance(thing, dict):
        return {key: change(item) for key, item in thing.items()}
    return list(map(change, thing)) if isinstance(thing, list) else thing


def _as_python_has_it(tracer: Scalar | Array, contents: Any) -> Any:
    if isinstance(tracer, Array):
        return np.array(contents)
    return contents.item() if tracer.weak else contents


def perform(call: Deferred, dtype: DType | None = None, shape: Shape = ()) -> Sequence[Value]:
    operands = [value_of(tracer) for tracer in call.tracers]
    return EFFECT.emit(*operands, *shape, run=call, dtype=dtype, rank=len(shape))


def _read_clock(clock: Callable[[], float]) -> Any:
    return scalar(READING(run=clock, dtype=ir.FLOAT64, rank=0), weak=True)


for _clock in time.time, time.perf_counter, time.monotonic, time.process_time:
    implements(_clock)(partial(_read_clock, _clock))
