"""One eager call: where each name, attribute and call of the running function is sent."""

from __future__ import annotations

import functools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from plaingrad.eager.journal import Journal
from plaingrad.eager.kinds import is_library, is_ours, users_method
from plaingrad.eager.memory import Arrays, is_active
from plaingrad.eager.natives import SPECIAL, call_native
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.recorder import Recorder
from plaingrad.eager.redirects import Names, Place, Redirect
from plaingrad.eager.rewriting import HOOKS, rewritten
from plaingrad.eager.shortcuts import Shortcuts
from plaingrad.errors import CannotCompileError, NotDifferentiableError, user_position
from plaingrad.library.delegation import delegate, is_delegable
from plaingrad.library.random import GENERATORS, RandomGenerator
from plaingrad.library.registry import (
    PROXIES,
    Proxy,
    Replacement,
    load_extensions,
    name_of,
    replacement_for,
)
from plaingrad.library.tracers import Array, Scalar, Tier, Tracer
from plaingrad.library.values import NUMBERS
from plaingrad.stage.heap import Attribute, attribute_names
from plaingrad.stage.instances import is_plain_class, is_python_class, is_trusted
from plaingrad.stage.objects import REFLECTIONS

# These look at the frame that calls them.
FRAME_BOUND = frozenset(map(id, [super, locals, globals, vars, dir, eval, exec]))
# What these make of a number has no slope.
FLAT = (bool, int, operator.index, str, repr, format)
ATOMS = frozenset([int, float, complex, bool, str, type(None), Scalar, Array, np.float64, np.int64])
UNTOUCHED = ATOMS | {list, tuple, dict}
OPERATIONS = {name[2:-2]: x for name, x in vars(operator).items() if name.startswith("__")}
Function = Callable[..., Any]


class Hooks(Tier):
    slice = slice

    def __init__(self, recorder: Recorder) -> None:
        self.arrays = Arrays(recorder.scopes)
        self._shortcuts = Shortcuts(recorder, self.arrays)
        self.apply = self._shortcuts.apply  # type: ignore[method-assign]
        self.journal = Journal()  # that of the youngest level
        self._refusal: NotDifferentiableError | None = None  # kept, since the user may catch it
        self._functions: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, tuple[Proxy, Any]] = {}
        # Our own modules whose functions are written like the user's.
        self._staged_modules: set[str] = set()
        _extend_library(len(sys.modules))

    # What tracers ask.

    def reveal(self, use: Function, tracer: Tracer, args: Any, kwargs: Any) -> Any:
        if is_active(tracer) and use not in FLAT:
            raise self._refuse("code that takes its value as a plain number or array")
        return use(self.arrays.unwrap(tracer), *args, **kwargs)

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        """A function of NumPy's or its like. With nothing active, it simply runs."""
        replacement = replacement_for(function)
        is_plain = not kwargs and ATOMS.issuperset(map(type, args))
        if is_plain and replacement and not replacement.staged and any(map(is_active, args)):
            return self._shortcuts.call(replacement, args, kwargs)
        listed = tuple(list(x) if type(x) is deque else x for x in args)
        args, kwargs = nested(self.load, (listed, kwargs))
        given = leaves((args, kwargs))
        if not any(is_active(x) or (replacement and self._may_be_active(x)) for x in given):
            args, kwargs = nested(self.real, (args, kwargs))
            return nested(self._wrap_new, function(*args, **kwargs))
        if replacement:
            return self._call_with_proxies(replacement, *args, **kwargs)
        if is_delegable(function):
            with suppress(CannotCompileError):
                return delegate(function, args, kwargs)
        raise self._refuse(f"{name_of(function)}, for which no derivative is known")

    def missing_member(self, tracer: Tracer, name: str) -> Any:
        if is_active(tracer) and name not in ("flags", "strides"):
            raise self._refuse(f"{tracer.python_type.__name__}.{name}")
        return self.load(getattr(self.arrays.unwrap(tracer), name))

    def adopt(self, array: np.ndarray[Any, Any]) -> Array | None:
        tracer = self.arrays.wrap(array)
        return tracer if isinstance(tracer, Array) else None

    def _refuse(self, what: str) -> NotDifferentiableError:
        self._refusal = NotDifferentiableError(
            f"a value that depends on what is differentiated enters {what}",
            "Write that step with NumPy, or compute it outside the function if it is a constant.",
            user_position(),
        )
        return self._refusal

    def repeat_refusal(self) -> None:
        if self._refusal:
            raise self._refusal from None

    def holds_active(self, thing: Any, seen: tuple[int, ...] = ()) -> bool:
        """Whether an active value is in it, at any depth of containers and attributes."""
        for leaf in leaves(thing):
            has_parts = isinstance(leaf, Proxy) or is_plain_class(type(leaf))
            if has_parts and id(leaf) not in seen:
                parts = [Attribute(leaf, name).get() for name in attribute_names(leaf)]
                if self.holds_active(parts, (*seen, id(leaf))):
                    return True
            elif is_active(leaf):
                return True
        return False

    def _may_be_active(self, thing: Any) -> bool:
        """A function of the user's, an iterator or a stand-in may bring an active value along."""
        if isinstance(thing, Proxy):
            return id(thing) not in self._originals
        return isinstance(thing, Iterator) or (
            isinstance(thing, FunctionType) and not is_library(thing)
        )

    def real(self, thing: Any) -> Any:
        if isinstance(thing, Tracer):
            return self.arrays.unwrap(thing)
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
            return self.arrays.wrap(thing)
        if kind is ModuleType:
            _extend_library(len(sys.modules))
        elif not isinstance(thing, type) and is_library(thing):
            return self._once(thing, lambda: Redirect(self, thing))
        return thing

    def _once(self, thing: Any, make: Callable[[], Any]) -> Any:
        if id(thing) not in self._functions:
            self._functions[id(thing)] = thing, make()
        return self._functions[id(thing)][1]

    def _proxy(self, thing: Any) -> Any:
        """The library's stand-in for an object that is about to meet an active value."""
        if type(thing) in GENERATORS:
            return RandomGenerator(type(thing), thing)
        if type(thing) not in PROXIES:
            return thing
        proxy = PROXIES[type(thing)](thing, lambda name: self._proxy(self.attribute(thing, name)))
        self._originals[id(proxy)] = proxy, thing
        return proxy

    def attribute(self, thing: Any, name: str) -> Any:
        if type(thing) is ModuleType:
            return self.load(getattr(thing, name))
        shared = getattr(type(thing), name, None) if is_python_class(type(thing)) else None
        if isinstance(shared, functools.cached_property):
            self.journal.attribute(thing, name)
        elif isinstance(shared, property) and shared.fget:
            return self.load(self.callee(shared.fget)(thing))
        return self.load(getattr(thing, name))

    def item(self, container: Any, key: Any) -> Any:
        if type(container) is Array:
            return self._shortcuts.get(container, key)
        if type(container) in PROXIES:
            is_plain = not any(map(is_active, leaves(key)))
            return (
                self.call(operator.getitem, (container, key), {})
                if is_plain
                else self._proxy(container)[key]
            )
        method = users_method(container, "__getitem__")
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
        if type(left) in ATOMS and type(right) in ATOMS and type(left) is not str:
            return OPERATIONS[name](*operands)
        if type(left) is list or type(left) not in UNTOUCHED or type(right) not in UNTOUCHED:
            if name[0] == "i":
                self.journal.contents(left)
            if type(left) in PROXIES or type(right) in PROXIES:
                if any(is_active(x) or isinstance(x, Proxy) for x in operands):
                    operands = tuple(map(self._proxy, operands))
                else:
                    operands = tuple(map(self.real, operands))
            for method, arguments in _users_methods(name, operands):
                if (found := self.callee(method)(*arguments)) is not NotImplemented:
                    return found
        if isinstance(left, str) and name == "mod":
            operands = left, nested(self.real, right)
        return self.load(OPERATIONS[name](*operands))

    def callee(self, function: Any) -> Function:
        if type(function) is Redirect:
            return function
        if isinstance(function, Replacement):
            if function.staged:
                self._staged_modules.add(function.function.__module__)
                return self._rewritten(function.function)
            return functools.partial(self.apply, function)
        if id(function) in FRAME_BOUND:
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "_plaingrad_inside"):
            return self.callee(function._plaingrad_inside(functools.partial(getattr, function)))
        if is_ours(function):
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "cache_info"):
            return self._once(function, lambda: _memoised(self.callee(function.__wrapped__)))  # type: ignore[no-any-return]
        if isinstance(function, FunctionType) and id(function) not in SPECIAL:
            module = function.__globals__.get("__name__")
            is_left_alone = module not in self._staged_modules and is_trusted(module)
            return function if is_left_alone else self._rewritten(function)
        if type(function) is functools.partial:
            return functools.partial(
                self.callee(self.load(function.func)), *function.args, **function.keywords
            )
        if type(getattr(function, "__self__", function)) in (*PROXIES, *GENERATORS):
            return functools.partial(self._call_foreign, function)
        if isinstance(function, MethodType):
            if isinstance(function.__self__, Proxy):
                return functools.partial(self._call_with_proxies, function)
            return MethodType(self.callee(function.__func__), function.__self__)
        if isinstance(function, type) and is_library(function):
            return Redirect(self, function)
        if (
            isinstance(function, type)
            and is_plain_class(function)
            and type(function).__call__ is type.__call__
        ):
            return functools.partial(self._instantiate, function)
        if is_python_class(type(function)) and not isinstance(function, type):
            method = getattr(function, "__call__", None)  # noqa: B004
            if isinstance(method, MethodType):
                return self.callee(method)
        return functools.partial(call_native, self, function)

    def _instantiate(self, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
        instance = (
            kind.__new__(kind)
            if kind.__new__ is object.__new__
            else kind.__new__(kind, *args, **kwargs)
        )
        if isinstance(instance, kind):
            if kind.__new__ is object.__new__:
                self.journal.exempt(instance)
            # A dataclass's own __init__ has no source, so we cannot redirect its call of this.
            own = getattr(instance, "__dict__", {})
            if hasattr(instance, "__post_init__"):
                own["__post_init__"] = self.callee(instance.__post_init__)
            self.callee(type(instance).__init__)(instance, *args, **kwargs)
            own.pop("__post_init__", None)
        return instance

    def _call_foreign(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A method of an object for which the library has a stand-in, or that object itself."""
        if not any(is_active(x) or self._may_be_active(x) for x in leaves((args, kwargs))):
            return self.call(method, args, kwargs)
        owner = getattr(method, "__self__", None)
        ours = (
            self._proxy(method) if owner is None else getattr(self._proxy(owner), method.__name__)
        )
        return self._call_with_proxies(ours, *args, **kwargs)

    def _call_with_proxies(self, ours: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = nested(self._proxy, (args, kwargs))
        function = ours if isinstance(getattr(ours, "__self__", None), Proxy) else self.callee(ours)
        return function(*args, **kwargs)

    def _rewritten(self, function: Any) -> Function:
        self.journal.variables(function)
        names = function.__code__.co_freevars
        if type(function.__globals__) is Names or (
            HOOKS in names and function.__closure__[names.index(HOOKS)].cell_contents is self
        ):
            return function  # type: ignore[no-any-return]
        return self._once(function, lambda: self._rewrite(function))  # type: ignore[no-any-return]

    def _rewrite(self, function: FunctionType) -> Function:
        # One that an earlier session made needs only this session's hooks.
        names, is_ready = function.__globals__, HOOKS in function.__code__.co_freevars
        code = function.__code__ if is_ready else rewritten(function.__code__, names)
        if code is None:
            # With no source, what can be redirected is what the function finds among its globals.
            code, names = (
                function.__code__,
                self._once(names, lambda: Names(self, function.__globals__)),
            )
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(CellType(self) if x == HOOKS else cells[x] for x in code.co_freevars)
        twin = FunctionType(code, names, function.__name__, function.__defaults__, closure)
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin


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


@functools.lru_cache(maxsize=1)
def _extend_library(modules: int) -> None:
    """There is nothing new to cover unless something has been imported."""
    load_extensions()


def _memoised(function: Function) -> Function:
    """In place of the user's cache, which must not come to hold tracers."""
    cached = functools.cache(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        has_tracer = any(isinstance(leaf, Tracer) for leaf in leaves((args, kwargs)))
        return (function if has_tracer else cached)(*args, **kwargs)

    return call
