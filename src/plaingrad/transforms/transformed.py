"""What a transform returns."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, get_args

from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.library.registry import name_of, one
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import python_type
from plaingrad.settings import memory_budget
from plaingrad.stage.interpreter.calls import INTRINSICS
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.state.frames import NativeClosure
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.tracebacks import hide_our_frames, without_our_frames
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.dispatch.versions import Versions, shared_versions

F = TypeVar("F", bound=Callee)


def runs_inside(function: F) -> F:
    """Marks a function of ours that staged code calls as it is, and whose frames errors skip."""
    public = without_our_frames(function)
    INTRINSICS[public] = function
    return public


def held(name: str, run: Callee) -> Callee:
    """A function of ours in the form in which the user's code may hold it."""
    return NativeClosure(name, run) if STAGING.get(None) else run


def _require_transformable(function: Any, mode: Mode) -> None:
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be 'auto', 'native' or 'eager', not {mode!r}")
    if isinstance(function, Tracer) or (not callable(function) and STAGING.get(None) is None):
        raise TypeError(
            f"expected a function to transform, not {one(python_type(function))}. Pass the "
            "function itself, and call the result: grad(f)(x), and not grad(f(x))."
        )


def _inside(transform: Transform, function: Any) -> Callee:
    name = getattr(function, "__name__", name_of(type(function)))
    return held(name, lambda *args, **kwargs: transform.apply(function, args, kwargs))


def transformed(transform: Transform, function: Any, mode: Mode) -> Callee:
    _require_transformable(function, mode)
    return (
        _inside(transform, function)
        if STAGING.get(None)
        else Transformed(transform, function, mode)
    )


def call_transformed(transform: Transform, function: Any, mode: Mode, *args: Any) -> Any:
    _require_transformable(function, mode)
    if DIFFERENTIATOR.get():
        return transform.apply(function, args, {})
    return _versions(transform, function, mode).entry(function, *args)


def _versions(transform: Transform, function: Any, mode: Mode) -> Versions:
    versions = shared_versions(transform, _code_of(function), mode, memory_budget())
    versions.has_warned = False
    return versions


def _code_of(function: Any) -> Any:
    """What calls have in common if they may share compiled code. The guards have the last word."""
    if isinstance(function, FunctionType):
        inner = getattr(function, "__wrapped__", None)
        return id(function.__code__), inner and _code_of(inner)
    is_ours = hasattr(function, "_plaingrad_inside")
    if is_ours or isinstance(function, MethodType | functools.partial):
        parts = (getattr(function, name, None) for name in ("__func__", "func", "__wrapped__"))
        return type(function), _code_of(next((part for part in parts if part is not None), None))
    return type(function), getattr(function, "__name__", None)


class Decorated:
    """An object of ours that stands for a function: on a class, and in a pickle."""

    def __init__(self, function: Callee, *recipe: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        self._recipe = recipe

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __reduce__(self) -> str | tuple[Any, ...]:
        name: str = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # As a decorator, this object has taken the name by which its function would be pickled.
        return name if found is self else (type(self), self._recipe)


class Transformed(Decorated):
    """Making one is cheap, so `grad(f)(x)` in a loop compiles once."""

    def __init__(self, transform: Transform, function: Callee, mode: Mode) -> None:
        super().__init__(function, transform, function, mode)
        self._function, self._transform, self._key = function, transform, transform.key
        self._versions = _versions(transform, function, mode)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if DIFFERENTIATOR.get():
            return self._transform.apply(self._function, args, kwargs)
        try:
            if len(args) == 1 and not kwargs:  # which spares a list, a tuple and a dict
                return self._versions.entry(self._function, args[0])
            return self._versions.entry(self._function, *args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    def _plaingrad_inside(self, part: Callable[[str], Any]) -> Any:
        """What it is inside another transform, where `part` gives its attributes, with guards."""
        part("_key")
        return _inside(self._transform, part("_function"))
