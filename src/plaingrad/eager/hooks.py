"""One eager call: where each name, attribute and call of the running function is sent."""

from __future__ import annotations

import functools
import inspect
import operator
from collections import deque
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from plaingrad.eager.journal import Journal
from plaingrad.eager.memory import Arrays, is_active
from plaingrad.eager.recorder import Recorder
from plaingrad.eager.redirects import Names, Place, Redirect
from plaingrad.eager.rewriting import HOOKS, rewritten
from plaingrad.errors import NotDifferentiableError, user_position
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
FRAME_BOUND = (super, locals, globals, vars, dir, eval, exec)
# What these make of a number has no slope.
FLAT = (bool, int, operator.index, str, repr, format)
UNTOUCHED = (int, float, complex, bool, str, type(None), Scalar, Array, list, tuple, dict)
Function = Callable[..., Any]


def nested(change: Callable[[Any], Any], thing: Any) -> Any:
    """`change` on each leaf. A container in which nothing changes stays the same object."""
    if type(thing) is dict:
        changed = {key: nested(change, item) for key, item in thing.items()}
        return changed if any(map(operator.is_not, changed.values(), thing.values())) else thing
    if type(thing) is slice:
        return slice(*nested(change, (thing.start, thing.stop, thing.step)))
    if type(thing) is not list and not isinstance(thing, tuple):
        return change(thing)
    items = [nested(change, item) for item in thing]
    if not any(map(operator.is_not, items, thing)):
        return thing
    return tuple.__new__(type(thing), items) if isinstance(thing, tuple) else items


def leaves(thing: Any) -> Iterator[Any]:
    if isinstance(thing, list | tuple | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from leaves(item)
    else:
        yield thing


class Hooks(Tier):
    slice = slice

    def __init__(self, recorder: Recorder) -> None:
        self.arrays = Arrays(recorder.scopes)
        self.journal = Journal()  # that of the youngest level
        self._refusal: NotDifferentiableError | None = None  # kept, since the user may catch it
        self._functions: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, tuple[Proxy, Any]] = {}
        self._special: dict[Any, Function] = {
            isinstance: lambda thing, kinds: isinstance(self.real(thing), kinds),
            type: lambda *args: type(*map(self.real, args)),
            getattr: self._get,
            setattr: lambda thing, name, value: setattr(self.place(thing), name, value),
        }

    # What tracers ask.

    def reveal(self, use: Function, tracer: Tracer, args: Any, kwargs: Any) -> Any:
        if is_active(tracer) and use not in FLAT:
            raise self._refuse("code that takes its value as a plain number or array")
        return use(self.arrays.unwrap(tracer), *args, **kwargs)

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        """A function of NumPy's or its like. With nothing active, it simply runs."""
        listed = tuple(list(x) if type(x) is deque else x for x in args)
        args, kwargs = nested(self.load, (listed, kwargs))
        given, replacement = list(leaves((args, kwargs))), replacement_for(function)
        if not any(is_active(x) or (replacement and self._may_be_active(x)) for x in given):
            args, kwargs = nested(self.real, (args, kwargs))
            return nested(self._wrap_new, function(*args, **kwargs))
        if replacement is None:
            raise self._refuse(f"{name_of(function)}, for which no derivative is known")
        return self.callee(replacement)(*args, **kwargs)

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
            isinstance(thing, FunctionType) and not _is_library(thing)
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
            load_extensions()
        elif _is_library(thing) and not isinstance(thing, type):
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
        shared = getattr(type(thing), name, None) if is_python_class(type(thing)) else None
        if isinstance(shared, functools.cached_property):
            self.journal.attribute(thing, name)
        elif isinstance(shared, property) and shared.fget:
            return self.load(self.callee(shared.fget)(thing))
        return self.load(getattr(thing, name))

    def item(self, container: Any, key: Any) -> Any:
        if type(container) in PROXIES:
            is_plain = not any(map(is_active, leaves(key)))
            return (
                self.call(operator.getitem, (container, key), {})
                if is_plain
                else self._proxy(container)[key]
            )
        method = (
            getattr(type(container), "__getitem__", None)
            if is_python_class(type(container))
            else None
        )
        return self.load(self.callee(method)(container, key) if method else container[key])

    def _get(self, thing: Any, name: str, *default: Any) -> Any:
        return self.attribute(thing, name) if not default or hasattr(thing, name) else default[0]

    def place(self, thing: Any) -> Any:
        return Place(self, thing)

    def operate(self, name: str, *operands: Any) -> Any:
        left, right = operands[0], operands[-1]
        if type(left) is list or type(left) not in UNTOUCHED or type(right) not in UNTOUCHED:
            if name[0] == "i":
                self.journal.contents(left)
            if isinstance(left, Tracer) or isinstance(right, Tracer):
                operands = tuple(map(self._proxy, operands))
            for method, arguments in _users_methods(name, operands):
                if (found := self.callee(method)(*arguments)) is not NotImplemented:
                    return found
        if isinstance(left, str) and name == "mod":
            operands = left, nested(self.real, right)
        return self.load(getattr(operator, f"__{name}__")(*operands))

    def callee(self, function: Any) -> Function:
        if isinstance(function, Replacement):
            return self._rewritten(function.function) if function.staged else function
        if isinstance(function, Redirect) or any(function is x for x in FRAME_BOUND):
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "_plaingrad_inside"):
            return self.callee(function._plaingrad_inside(functools.partial(getattr, function)))
        if _is_ours(function):
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "cache_info"):
            return self._once(function, lambda: _memoised(self.callee(function.__wrapped__)))  # type: ignore[no-any-return]
        if isinstance(function, FunctionType):
            return (
                function
                if is_trusted(function.__globals__.get("__name__"))
                else self._rewritten(function)
            )
        if type(function) is functools.partial:
            return functools.partial(
                self.callee(self.load(function.func)), *function.args, **function.keywords
            )
        if type(getattr(function, "__self__", function)) in (*PROXIES, *GENERATORS):
            return functools.partial(self._call_foreign, function)
        if isinstance(function, MethodType):
            return MethodType(self.callee(function.__func__), function.__self__)
        if isinstance(function, type) and _is_library(function):
            return Redirect(self, function)
        if (
            isinstance(function, type)
            and is_plain_class(function)
            and type(function).__call__ is type.__call__
        ):
            return functools.partial(self._instantiate, function)
        if (
            is_python_class(type(function))
            and not isinstance(function, type)
            and callable(function)
        ):
            return self.callee(function.__call__)
        return functools.partial(self._call_native, function)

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
        return self.callee(ours)(*args, **kwargs)

    def _call_native(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Compiled or library code that we know nothing of. Tracers guard themselves."""
        if (
            special := self._special.get(function)
            if inspect.isroutine(function) or isinstance(function, type)
            else None
        ):
            return special(*args, **kwargs)
        for thing in getattr(function, "__self__", None), *args[:1]:
            self.journal.contents(thing)
        if self.arrays.is_any_outside_active():
            args, kwargs = nested(self.load, (args, kwargs))
        if function in (map, filter, functools.reduce) and args[0] is not None:
            args = (self.callee(args[0]), *args[1:])
        if kwargs.get("key") is not None and function in (min, max, sorted):
            kwargs["key"] = self.callee(kwargs["key"])
        return self.load(function(*args, **kwargs))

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
        method = getattr(type(arguments[0]), f"__{each}__", None)
        if (
            isinstance(method, FunctionType)
            and is_python_class(type(arguments[0]))
            and not _is_library(method)
        ):
            yield method, arguments
        elif method is not None and not isinstance(arguments[0], (*NUMBERS, tuple)):
            return


def _memoised(function: Function) -> Function:
    """In place of the user's cache, which must not come to hold tracers."""
    cached = functools.cache(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        has_tracer = any(isinstance(leaf, Tracer) for leaf in leaves((args, kwargs)))
        return (function if has_tracer else cached)(*args, **kwargs)

    return call


def _is_ours(thing: Any) -> bool:
    return type(thing).__module__.startswith("plaingrad.") and not isinstance(thing, Tracer)


def _is_library(thing: Any) -> bool:
    """Whether it is a numerical function that must not be handed tracers as they are."""
    if isinstance(thing, np.ufunc):
        return True
    if (
        not callable(thing)
        or isinstance(thing, Tracer)
        or _is_ours(thing)
        or type(thing) in PROXIES
    ):
        return False
    if isinstance(thing, BuiltinFunctionType) and isinstance(thing.__self__, np.ufunc | np.ndarray):
        return True
    if any(thing is x for x in (float, complex, round)):
        return True
    module = (
        getattr(thing, "__globals__", {}).get("__name__")
        or getattr(thing, "__module__", None)
        or ""
    )
    is_method = isinstance(thing, MethodType) and replacement_for(thing) is None
    return not is_method and str(module).partition(".")[0] in ("numpy", "scipy", "math", "cmath")
