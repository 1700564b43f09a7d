"""Which of our functions stands for which of NumPy's, `math`'s or Python's."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from plaingrad.errors import CannotCompileError

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Replacement:
    """A `staged` one is interpreted like the user's code, so it may branch and loop on tracers.
    The others run as they are, and emit IR through the tracers' operators."""

    name: str
    function: Callable[..., Any]
    staged: bool = False

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def require_supported(self, args: Any, kwargs: Any) -> None:
        """An argument that we do not take is refused by name, never ignored."""
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise CannotCompileError(f"cannot compile this call of {self.name}: {error}") from None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.function(*args, **kwargs)
        except TypeError:
            self.require_supported(args, kwargs)
            raise


FUNCTIONS: dict[Any, Replacement] = {}
METHODS: dict[str, Replacement] = {}
ATTRIBUTES: dict[str, Replacement] = {}


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = getattr(function, "__module__", None)
    if name is None:
        return f"a {type(function).__name__} object"
    return f"{module}.{name}" if module and module != "builtins" else str(name)


def implements(*originals: Any, staged: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        for original in originals:
            FUNCTIONS[original] = Replacement(name_of(original), function, staged)
        return function

    return register


def _member(table: dict[str, Replacement]) -> Callable[..., Callable[[F], F]]:
    def named(*names: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            table.update({name: Replacement(f"ndarray.{name}", function) for name in names})
            return function

        return register

    return named


method, attribute = _member(METHODS), _member(ATTRIBUTES)


def replacement_for(function: Any) -> Replacement | None:
    try:
        return FUNCTIONS.get(function)
    except TypeError:
        return None


def unsupported(what: str, advice: str = "") -> CannotCompileError:
    return CannotCompileError(f"cannot compile {what}", advice)
