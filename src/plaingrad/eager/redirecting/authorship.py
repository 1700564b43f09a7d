"""Whose code a function is: a numerical library's, the user's or our own."""

from __future__ import annotations

from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from plaingrad.library.registry import PROXIES, replacement_for
from plaingrad.library.tracers import Tracer
from plaingrad.stage.values.instances import is_python_class
from plaingrad.user_code import is_compiler


def is_ours(thing: Any) -> bool:
    return is_compiler(type(thing).__module__)


def is_library(thing: Any) -> bool:
    """Whether it is a numerical function that must not be handed tracers as they are."""
    if isinstance(thing, np.ufunc):
        return True
    if not callable(thing) or isinstance(thing, Tracer) or is_ours(thing) or type(thing) in PROXIES:
        return False
    if isinstance(thing, BuiltinFunctionType) and isinstance(thing.__self__, np.ufunc | np.ndarray):
        return True
    if thing is float or thing is complex or thing is round:
        return True
    module = (
        getattr(thing, "__globals__", {}).get("__name__")
        or getattr(thing, "__module__", None)
        or ""
    )
    is_method = isinstance(thing, MethodType) and replacement_for(thing) is None
    package = str(module).partition(".")[0]
    if package == "pandas":  # Its indexers, such as `df.loc`, are callable too.
        return isinstance(thing, FunctionType | type)
    return not is_method and package in ("numpy", "scipy", "math", "cmath")


def users_method(thing: Any, name: str) -> FunctionType | None:
    """The special method of that name, if the user wrote it."""
    method = getattr(type(thing), name, None)
    is_users = isinstance(method, FunctionType) and is_python_class(type(thing))
    return method if is_users and not is_library(method) else None
