"""One eager call: where each name, attribute and call of the running function is sent."""

from __future__ import annotations

import copy
import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from plaingrad.eager.leaks.raw_memory import may_alias, spans
from plaingrad.eager.leaks.refusals import names_a_tracer
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.recording.arrays import is_active
from plaingrad.eager.recording.journal import Journal
from plaingrad.eager.recording.recorder import Recorder
from plaingrad.eager.redirecting import foreign_arrays
from plaingrad.eager.redirecting.authorship import is_library, users_method
from plaingrad.eager.redirecting.callees import Callees
from plaingrad.eager.redirecting.exits import FORMATTERS, Exits
from plaingrad.eager.redirecting.redirects import Place, Redirect
from plaingrad.eager.shortcuts.calls import Shortcuts
from plaingrad.errors import CannotCompileError
from plaingrad.library.classes.labelled import Labelled, bare, is_pandas, is_pandas_class
from plaingrad.library.delegation import delegate, is_delegable
from plaingrad.library.extensions import load_extensions
from plaingrad.library.outcomes import names_a_field
from plaingrad.library.random import GENERATORS, RandomGenerator
from plaingrad.library.registry import (
    FUNCTIONS,
    PROXIES,
    Proxy,
    Replacement,
    name_of,
    replacement_for,
)
from plaingrad.library.tracers import Array, Scalar, Tracer, member
from plaingrad.library.values import NUMBERS, python_type
from plaingrad.placement import is_array_class, place_of
from plaingrad.stage.operations.operators import REFLECTIONS
from plaingrad.stage.state.slots import Attribute, attribute_names
from plaingrad.stage.values.instances import is_plain_class, is_python_class

TRACERS = frozenset([Scalar, Array])
NUMERIC = TRACERS | {int, float, complex, bool, np.float64, np.int64}
ATOMS = NUMERIC | {str, type(None)}
UNTOUCHED = ATOMS | {list, tuple, dict}
RAW_MEMORY = ("__array_interface__", "__array_struct__", "__dlpack__")
OPERATIONS = {name[2:-2]: x for name, x in vars(operator).items() if name.startswith("__")}
BINARY = {x: FUNCTIONS[OPERATIONS[x]] for x in ("add", "sub", "mul", "truediv", "pow", "matmul")}
Function = Callable[..., Any]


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
        self._originals: dict[int, tuple[Proxy, Any]] = {}
        self._replaced: dict[int, Proxy] = {}  # by the id of the original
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
        if not any(self._brings_active(x) if replacement else self._is_active(x) for x in given):
            args, kwargs = nested(self.real, (args, kwargs))
            found = function(*args, **kwargs)
            self.require_unread(found, (getattr(function, "__self__", None), args, kwargs))
            return nested(self._wrap_new, found)
        if replacement:
            return self.call_with_proxies(replacement, *args, **kwargs)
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
        self._originals.clear()
        self._replaced.clear()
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

    def _is_active(self, thing: Any) -> bool:
        """An object of SciPy's may hold an array that has since been given active values."""
        has_parts = type(thing) in PROXIES or isinstance(thing, (Proxy, np.ndarray))
        return (
            self.holds_active(thing)
            if has_parts or foreign_arrays.is_foreign(thing)
            else is_active(thing)
        )

    def _brings_active(self, thing: Any) -> bool:
        """A function of the user's, an iterator or a stand-in may bring an active value along."""
        if isinstance(thing, Proxy) and not isinstance(thing, Labelled):
            original = self.real(thing)
            return original is thing or id(original) in self._replaced or self._is_active(thing)
        is_users = isinstance(thing, FunctionType) and not is_library(thing)
        return is_users or isinstance(thing, Iterator) or self._is_active(thing)

    def real(self, thing: Any) -> Any:
        if isinstance(thing, Tracer):
            return self.arrays.unwrap(thing)
        if isinstance(thing, Labelled):
            return thing.around(self.arrays.unwrap(thing.numbers))
        if isinstance(thing, Proxy):
            return self._originals.get(id(thing), (thing, thing))[1]
        return thing.function if isinstance(thing, Redirect) else thing

    def _wrap_new(self, thing: Any) -> Any:
        return self.arrays.wrap(thing, thing.base is None) if type(thing) is np.ndarray else thing

    # What rewritten code asks.

    def load(self, thing: Any) -> Any:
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
        elif id(thing) in self._replaced:
            return self._replaced[id(thing)]
        elif (known := self._callees.made.get(id(thing))) and type(known[1]) is Redirect:
            return known[1]
        elif not isinstance(thing, type) and is_library(thing):
            return self._callees.once(thing, lambda: Redirect(self, thing))
        elif is_array_class(kind) and (place := place_of(thing)):
            return self.load(self._callees.once(thing, lambda: place.to_host(thing)))
        return thing

    def _proxy(self, thing: Any) -> Any:
        """The library's stand-in for an object that is about to meet an active value."""
        if type(thing) in GENERATORS:
            return RandomGenerator(type(thing), thing)
        if type(thing) not in PROXIES:
            return thing
        proxy = PROXIES[type(thing)](
            thing, lambda name: self._proxy(self.load(getattr(thing, name)))
        )
        self._originals[id(proxy)] = proxy, thing
        return proxy

    def replace(self, thing: Any) -> Any:
        """A stand-in for good, for an object in which an active value is about to be stored."""
        self.journal.contents(self._replaced)
        if type(thing) in PROXIES:
            proxy = self._proxy(thing)
        else:  # a sparse format that the library takes only by way of another
            proxy = FUNCTIONS[type(thing)](self._proxy(thing.tocoo()))
        self._replaced[id(thing)], self._originals[id(proxy)] = proxy, (proxy, thing)
        return proxy

    def guarded(self, thing: Any) -> Any:
        """Its stand-in, if it is an object of a library's that has come to hold active values."""
        return self._proxy(thing) if type(thing) in PROXIES and self._is_active(thing) else thing

    def attribute(self, thing: Any, name: str) -> Any:
        if type(thing) is ModuleType:
            return self.load(getattr(thing, name))
        if type(thing) in TRACERS and name in RAW_MEMORY:
            return member(thing, name)
        if is_pandas(thing):
            return self.load(getattr(thing, name))
        shared = getattr(type(thing), name, None) if is_python_class(type(thing)) else None
        if isinstance(shared, property) and type(thing) in PROXIES:
            return self.load(getattr(self.guarded(thing), name))
        if isinstance(shared, functools.cached_property):
            self.journal.attribute(thing, name)
        elif isinstance(shared, property) and shared.fget:
            return self.load(self.callee(shared.fget)(thing))
        return self.load(getattr(thing, name))

    def item(self, container: Any, key: Any) -> Any:
        if type(container) is Array:
            return self._shortcuts.get(container, key)
        if type(container) in PROXIES:
            is_plain = not any(map(self._is_active, leaves((container, key))))
            return (
                self.call(operator.getitem, (container, key), {})
                if is_plain
                else self._proxy(container)[key]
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
        if type(left) is list or type(left) not in UNTOUCHED or type(right) not in UNTOUCHED:
            if name[0] == "i":
                self.journal.contents(left)
            if type(left) in PROXIES or type(right) in PROXIES:
                if any(isinstance(x, Proxy) or self._is_active(x) for x in operands):
                    operands = tuple(map(self._proxy, operands))
                else:
                    operands = tuple(map(self.real, operands))
            for method, arguments in _users_methods(name, operands):
                if (found := self.callee(method)(*arguments)) is not NotImplemented:
                    return found
            are_traced = any(isinstance(x, Tracer) for x in operands)
            if (
                are_traced
                and OPERATIONS[name] in FUNCTIONS
                and any(map(foreign_arrays.is_foreign, operands))
            ):
                found = foreign_arrays.operate(self, OPERATIONS[name], operands)
                if found is not NotImplemented:
                    return self.load(found)
        if isinstance(left, str | bytes) and name == "mod":
            text = left % nested(self.real, right)
            if self.holds_active(right):
                self.texts.note(text if isinstance(text, str) else text.decode("latin-1"))
            return text
        try:
            return self.load(OPERATIONS[name](*operands))
        except TypeError as error:
            if not names_a_tracer(error):
                raise
        OPERATIONS[name](*[copy.copy(self.real(x)) for x in operands])  # raises Python's own error
        kinds = " and ".join(python_type(x).__name__ for x in operands)
        raise self.refuse(
            f"cannot differentiate this operation between {kinds}",
            "Convert the operands to floats or to arrays of floats first.",
            operands,
        )

    def call_foreign(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A method of an object for which the library has a stand-in, or that object itself."""
        owner = getattr(method, "__self__", None)
        receiver = method if owner is None else owner
        if not any(map(self._brings_active, leaves((receiver, args, kwargs)))):
            return self.call(method, args, kwargs)
        ours = (
            self._proxy(method) if owner is None else getattr(self._proxy(owner), method.__name__)
        )
        return self.call_with_proxies(ours, *args, **kwargs)

    def call_with_proxies(self, ours: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = nested(self._proxy, (args, kwargs))
        owner = getattr(ours, "__self__", None)
        if isinstance(ours, Replacement) and ours.staged:
            return foreign_arrays.call_library(self, ours, args, kwargs)
        if isinstance(owner, Proxy) and not isinstance(owner, Labelled):
            args, kwargs = bare((args, kwargs))
        return (ours if isinstance(owner, Proxy) else self.callee(ours))(*args, **kwargs)


def _users_methods(name: str, operands: tuple[Any, ...]) -> Iterator[tuple[Function, Any]]:
    """The special methods that Python would try for an operator, as long as they are the user's."""
    plain = name[1:] if name[0] == "i" and name != "invert" else name
    tries = [(each, operands) for each in dict.fromkeys([name, plain])]
    if len(operands) == 2:
        tries.append((REFLECTIONS.get(plain, f"r{plain}"), operands[::-1]))
    for each, arguments in tries:
        first, method = arguments[0], f"__{each}__"
        if users := users_method(first, method):
            yield users, arguments
        elif not isinstance(first, (*NUMBERS, tuple)) and (
            getattr(type(first), method, None) is not getattr(object, method, None)
        ):
            return
