"""One eager call: where each name, attribute and call of the running function is sent."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Iterator, ValuesView
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from plaingrad.eager.leaks.raw_memory import may_alias, spans
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.recording.arrays import is_active
from plaingrad.eager.recording.journal import Journal
from plaingrad.eager.recording.recorder import Recorder
from plaingrad.eager.redirecting import foreign_arrays, operators
from plaingrad.eager.redirecting.authorship import is_library, users_method
from plaingrad.eager.redirecting.callees import Callees
from plaingrad.eager.redirecting.exits import FORMATTERS, Exits, call_with_constants
from plaingrad.eager.redirecting.operators import ATOMS, NUMERIC, OPERATIONS, TRACERS, UNTOUCHED
from plaingrad.eager.redirecting.proxies import Proxies
from plaingrad.eager.redirecting.redirects import Place, Redirect
from plaingrad.eager.shortcuts.calls import Shortcuts
from plaingrad.errors import CannotCompileError
from plaingrad.library.arrays.inquiries import Flags
from plaingrad.library.classes.labelled import Labelled, is_pandas, is_pandas_class
from plaingrad.library.delegation import delegate, is_delegable
from plaingrad.library.extensions import load_extensions
from plaingrad.library.outcomes import names_a_field
from plaingrad.library.registry import FUNCTIONS, PROXIES, Proxy, name_of, replacement_for
from plaingrad.library.tracers import Array, Scalar, Tracer, member
from plaingrad.placement import is_array_class, place_of
from plaingrad.stage.state.slots import Attribute, attribute_names
from plaingrad.stage.values.instances import is_plain_class, is_python_class

RAW_MEMORY = ("__array_interface__", "__array_struct__", "__dlpack__")
BINARY = {x: FUNCTIONS[OPERATIONS[x]] for x in ("add", "sub", "mul", "truediv", "pow", "matmul")}


class Hooks(Exits):
    slice = slice

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.scopes)
        self._shortcuts = Shortcuts(
            recorder, self.arrays, functools.partial(foreign_arrays.call_library, self)
        )
        self.apply = self._shortcuts.apply  # type: ignore[method-assign]
        self.journal = Journal()  # that of the youngest level
        self._callees = Callees(self)
        self.callee = self._callees.find
        self.proxies = Proxies(self)
        load_extensions()

    # What tracers ask.

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        """A function of NumPy's or its like. With nothing active, it simply runs."""
        replacement = replacement_for(function)
        is_plain = not kwargs and ATOMS.issuperset(map(type, args))
        if is_plain and replacement and not replacement.staged and any(map(is_active, args)):
            return self._shortcuts.call(replacement, args, kwargs)
        listed = tuple(list(x) if type(x) is deque else x for x in args)
        args, kwargs = nested(self.load, (listed, kwargs))
        given = leaves((args, kwargs))
        if not any(
            self.brings_active(x) if replacement else self.has_active_numbers(x) for x in given
        ):
            args, kwargs = nested(self.real, (args, kwargs))
            found = call_with_constants(function, args, kwargs)
            self.require_unread(found, (getattr(function, "__self__", None), args, kwargs))
            return nested(self._wrap_new, found)
        if replacement:
            return self.proxies.call_ours(replacement, *args, **kwargs)
        if function in FORMATTERS or function is np.savetxt:
            return self.as_text(function, *nested(self.real, (args, kwargs)))
        if (
            isinstance(function, type)
            and is_pandas_class(function)
            and function.__name__ in ("Series", "DataFrame")
        ):
            return foreign_arrays.make_table(self, function, args, kwargs)
        if is_delegable(function):
            with suppress(CannotCompileError):
                return delegate(function, args, kwargs)
        raise self.refuse_call(name_of(function), (*args, *kwargs.values()))

    def missing_member(self, tracer: Tracer, name: str) -> Any:
        if name == "setflags":
            return Flags(tracer).change
        if is_active(tracer) and name not in ("flags", "strides"):
            raise self.refuse(
                f"cannot differentiate {tracer.python_type.__name__}.{name}",
                "Do without it, or take it of plaingrad.stop_gradient of the value.",
                [tracer],
            )
        return self.load(getattr(self.arrays.unwrap(tracer), name))

    def adopt(self, array: np.ndarray[Any, Any]) -> Array | None:
        tracer = self.arrays.wrap(array)
        return tracer if isinstance(tracer, Array) else None

    def checked(self, found: Any, *given: Any) -> Any:
        """The result of code that we cannot follow, unless it has read an active value's text."""
        self.require_unread(found, given)
        return self.load(found)

    def forget(self) -> None:
        """These refer back to us, so their arrays would otherwise wait for the collector."""
        self._callees.made.clear()
        self.proxies.forget()
        self.arrays.forget()

    def holds_active(self, thing: Any, seen: tuple[int, ...] = ()) -> bool:
        """Whether an active value is in it, at any depth of containers and attributes."""
        for leaf in leaves(thing):
            if isinstance(leaf, np.ndarray) and self.arrays.shows_active(leaf):
                return True
            kind = type(leaf)
            has_parts = isinstance(leaf, Proxy) or kind in PROXIES or is_plain_class(kind)
            if has_parts and id(leaf) not in seen:
                parts = [Attribute(leaf, name).get() for name in attribute_names(leaf)]
                if self.holds_active(parts, (*seen, id(leaf))):
                    return True
            elif is_active(leaf):
                return True
        return False

    def has_active_numbers(self, thing: Any) -> bool:
        """For one argument. An object of SciPy's may hold an array that has since been given
        active values."""
        has_parts = type(thing) in PROXIES or isinstance(thing, (Proxy, np.ndarray))
        return (
            self.holds_active(thing)
            if has_parts or foreign_arrays.is_foreign(thing)
            else is_active(thing)
        )

    def brings_active(self, thing: Any) -> bool:
        """A function of the user's, an iterator or a stand-in may bring an active value along."""
        if isinstance(thing, Proxy) and not isinstance(thing, Labelled):
            original = self.real(thing)
            return (
                original is thing
                or id(original) in self.proxies.replaced
                or self.has_active_numbers(thing)
            )
        if isinstance(thing, ValuesView):
            return self.holds_active(list(thing))
        is_users = isinstance(thing, FunctionType) and not is_library(thing)
        return is_users or isinstance(thing, Iterator) or self.has_active_numbers(thing)

    def real(self, thing: Any) -> Any:
        """What plain Python would have in its place. The inverse of `load`."""
        if isinstance(thing, Tracer):
            return self.arrays.unwrap(thing)
        if isinstance(thing, Labelled):
            return thing.around(self.arrays.unwrap(thing.numbers))
        if isinstance(thing, Proxy):
            return self.proxies.original(thing)
        return thing.function if isinstance(thing, Redirect) else thing

    def _wrap_new(self, thing: Any) -> Any:
        return self.arrays.wrap(thing, thing.base is None) if type(thing) is np.ndarray else thing

    # What rewritten code asks.

    def load(self, thing: Any) -> Any:
        """What rewritten code gets in its place: a tracer for an array, a `Redirect` for a
        numerical function, and mostly the thing itself."""
        kind = type(thing)
        if kind in UNTOUCHED:
            return thing
        if kind is np.ndarray:
            tracer = self.arrays.wrap(thing)
            if tracer is not thing:
                return tracer
        if may_alias(kind):
            self.require_hidden(f"a {kind.__name__}", spans(thing))
        elif kind is Labelled and not is_active(thing.numbers):
            return self.real(thing)
        elif kind is ModuleType:
            load_extensions()
        elif id(thing) in self.proxies.replaced:
            return self.proxies.replaced[id(thing)]
        elif (known := self._callees.made.get(id(thing))) and type(known[1]) is Redirect:
            return known[1]
        elif not isinstance(thing, type) and is_library(thing):
            return self._callees.once(thing, lambda: Redirect(self, thing))
        elif is_array_class(kind) and (place := place_of(thing)):
            return self.load(self._callees.once(thing, lambda: place.to_host(thing)))
        return thing

    def attribute(self, thing: Any, name: str) -> Any:
        if type(thing) is ModuleType:
            return self.load(getattr(thing, name))
        if type(thing) in TRACERS and name in RAW_MEMORY:
            return member(thing, name)
        if is_pandas(thing):
            return self.load(getattr(thing, name))
        shared = getattr(type(thing), name, None) if is_python_class(type(thing)) else None
        if isinstance(shared, property) and type(thing) in PROXIES:
            return self.load(getattr(self.proxies.if_active(thing), name))
        if isinstance(shared, functools.cached_property):
            self.journal.attributes(thing)
        elif isinstance(shared, property) and shared.fget:
            return self.load(self.callee(shared.fget)(thing))
        return self.load(getattr(thing, name))

    def item(self, container: Any, key: Any) -> Any:
        if type(container) is Array:
            return self._shortcuts.get(container, key)
        if type(container) in PROXIES:
            is_plain = not any(map(self.has_active_numbers, leaves((container, key))))
            return (
                self.call(operator.getitem, (container, key), {})
                if is_plain
                else self.proxies.of(container)[key]
            )
        if names_a_field(container, key):
            return self.attribute(container, key)
        method = users_method(container, "__getitem__")
        if not method and (is_pandas(container) or foreign_arrays.is_foreign(container)):
            key = nested(self.real, key)
        if type(key) is Scalar and type(container) in (list, tuple, str):
            key = self.real(key)
        return self.load(self.callee(method)(container, key) if method else container[key])

    def place(self, thing: Any) -> Any:
        return Place(self, thing)

    def iterate(self, thing: Any) -> Any:
        if method := users_method(thing, "__iter__"):
            thing = self.callee(method)(thing)
        step = users_method(thing, "__next__")
        # The sentinel is never met, but `iter` ends at a StopIteration too.
        return (
            map(operator.itemgetter(0), iter(lambda: [self.callee(step)(thing)], None))
            if step
            else thing
        )

    def operate(self, name: str, *operands: Any) -> Any:
        left, right = operands[0], operands[-1]
        if type(left) in NUMERIC and type(right) in NUMERIC:
            if name in BINARY and (type(left) in TRACERS or type(right) in TRACERS):
                return self._shortcuts.call(BINARY[name], operands, {})
            return OPERATIONS[name](*operands)
        return operators.operate(self, name, operands)
