"""`iter` and `next`."""

from __future__ import annotations

from functools import partial
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.control import flow
from plaingrad.stage.models import iterators
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.objects.truth import identical, truth
from plaingrad.stage.operations.resuming import BEGIN, DONE, SENT, STARTED, STEP, resumable
from plaingrad.stage.operations.sequences import (
    Cursor,
    exhausted,
    items_of,
    require_unspent,
    source_of,
)
from plaingrad.stage.operations.subscripts import get_item
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Frame, Generator, OneShot, Variable
from plaingrad.stage.state.slots import END, Attribute
from plaingrad.stage.values.choices import Choice, narrowed, present
from plaingrad.stage.values.modelling import Native, invoke
from plaingrad.stage.values.ranges import Range

# A step mostly finishes one trip of a loop and starts another, and needs no loop for that.
TRIPS_OF_A_STEP = 2
SEQUENCES = (range, Range, list, tuple, Array)


def iterator_of(thing: Any, /, *sentinel: Any) -> Any:
    if sentinel:
        return invoke(iterators.until, thing, *sentinel)
    thing = source_of(thing)
    is_iterator = isinstance(thing, OneShot) or special(thing, "__next__")
    return thing if is_iterator else Cursor(items_of(thing))


def next_of(iterator: Any, /, *default: Any) -> Any:
    return flow.among(iterator, lambda one: _next(one, default))


def _next(iterator: Any, default: tuple[Any, ...]) -> Any:
    if isinstance(iterator, Cursor):
        return iterator.advance(*default)
    if isinstance(iterator, Generator):
        return _or_default(_resume(iterator, None), default)
    if not (method := special(iterator, "__next__")):
        raise TypeError("the object is not an iterator")
    return _or_default(invoke(iterators.caught, iterator), default) if default else method()


def send(generator: Generator, value: Any, /) -> Any:
    if value is not None and generator.is_stepped is not True:
        raise unsupported("`send` to a generator that may not have started")
    return _or_default(_resume(generator, value), ())


def _or_default(item: Any, default: tuple[Any, ...]) -> Any:
    return flow.choose(identical(item, END), partial(exhausted, default), lambda: narrowed(item))


def _resume(generator: Generator, sent: Any) -> Any:
    require_unspent(generator)
    heap().set(Attribute(generator, "is_stepped"), True)
    if generator.frame is None:
        added = {STARTED: False, DONE: False, SENT: None, BEGIN: _begin, STEP: _step}
        body = resumable(generator.function.body)
        generator.frame = Frame(generator.function, generator.arguments | added, body=body)
        generator.frame.unrolls = TRIPS_OF_A_STEP
        heap().make_as_old(generator.frame, generator)
    frame = generator.frame
    frame.begin()
    heap().set(Variable(frame, SENT), sent)
    return staging().run(frame)


@Native
def _begin(source: Any) -> Any:
    """A sequence and a count can be carried round a loop, as an iterator cannot."""
    source = present(source)
    options = source.options if type(source) is Choice else [source]
    if all(type(x) in SEQUENCES for x in options):
        return Range.of(source) if type(source) is range else source
    return iterator_of(source)


@Native
def _step(source: Any, count: Any) -> Any:
    def take(source: Any) -> Any:
        if type(source) not in SEQUENCES:
            return _next(source, (END,))
        has_more = truth(count < invoke(len, source))
        return flow.choose(has_more, lambda: get_item(source, count), lambda: END)

    return flow.among(source, take)
