"""Which of our functions stands for which of NumPy's, `math`'s or Python's."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import filterfalse
from typing import Any, TypeVar

from plaingrad.errors import CannotCompileError, Error
from plaingrad.library.extensions import load_extensions
from plaingrad.records import dataclass
from plaingrad.user_code import is_compiler

F = TypeVar("F", bound=Callable[..., Any])
MISTAKES = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class Replacement:
    """Our `function`, which is called in place of the `original`.

    A `staged` one is interpreted like the user's code, so it may branch and loop on tracers.
    The others run as they are, and emit IR through the tracers' operators.
    """

    name: str
    function: Callable[..., Any]
    staged: bool = False
    original: Any = None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def require_supported(self, args: Any, kwargs: Any) -> None:
        """An argument that we do not take is refused by name, never ignored."""
        if self.staged and (odd := [x for x in args if isinstance(x, Overriding)]):
            raise unsupported(f"{self.name} of a {odd[0].python_type.__name__}")
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise CannotCompileError(f"cannot compile this call of {self.name}: {error}") from None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for x in (*args[0], *args) if args and type(args[0]) in (list, tuple) else args:
            if isinstance(x, Overriding) and self.original is not None:
                return x.override(self, args, kwargs)
        try:
            return self.function(*args, **kwargs)
        except MISTAKES as error:
            from plaingrad.library.mistakes import corrected  # which needs the whole library

            theirs = corrected(self, args, kwargs, error)
            if isinstance(error, TypeError) and (theirs is error or isinstance(theirs, Error)):
                self.require_supported(args, kwargs)
            if theirs is error:
                raise
        raise theirs


FUNCTIONS: dict[Any, Replacement] = {}
METHODS: dict[str, Replacement] = {}
ATTRIBUTES: dict[str, Replacement] = {}


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = getattr(function, "__module__", None)
    if name is None:
        return f"a {type(function).__name__} object"
    if isinstance(module, str) and module[:1] == "_" and module[1:] in sys.stdlib_module_names:
        module = module[1:]
    public = str(module).partition("._")[0]
    if vars(sys.modules.get(public, sys)).get(name) is function:
        module = public
    return f"{module}.{name}" if module and module != "builtins" else str(name)


def one(kind: type) -> str:
    """For a message: "an array", "a dict". Classes of ours go by what they stand for."""
    if is_compiler(kind.__module__):
        real = getattr(kind, "python_type", None)
        return f"{one(real)} made at run time" if isinstance(real, type) else "such an object"
    name = {"ndarray": "array", "str": "string"}.get(kind.__name__, kind.__name__)
    return "None" if name == "NoneType" else f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}"


def parameter_names(function: Any) -> list[str]:
    """The names of the parameters that may be passed by position, as far as they are known."""
    try:
        own = getattr(type(function), "signature", None) and function.signature  # while staging
        signature = own if isinstance(own, inspect.Signature) else inspect.signature(function)
    except (TypeError, ValueError, Error):
        return []
    return [x.name for x in signature.parameters.values() if x.kind <= x.POSITIONAL_OR_KEYWORD]


def bind(signature: inspect.Signature, name: str, args: Any, kwargs: Any) -> inspect.BoundArguments:
    """A call that does not fit raises in Python's own words, which only a real call gives."""
    with suppress(TypeError):
        return signature.bind(*args, **kwargs)
    bare = [
        x.replace(annotation=x.empty, default=x.empty if x.default is x.empty else None)
        for x in signature.parameters.values()
    ]
    stub = eval(f"lambda {str(inspect.Signature(bare))[1:-1]}: None")
    stub.__qualname__ = name
    stub(*args, **kwargs)
    return signature.bind(*args, **kwargs)


def _is_patch(function: Any) -> bool:
    """An extension may be loaded while a test has put its own in a function's place."""
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    is_library = package in ("numpy", "scipy") or package in sys.stdlib_module_names
    return package == "unittest" or (inspect.isfunction(function) and not is_library)


def implements(*originals: Any, staged: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        for original in filterfalse(_is_patch, originals):
            FUNCTIONS[original] = Replacement(name_of(original), function, staged, original)
        return function

    return register


def interpreted(function: Callable[..., Any]) -> Replacement:
    """A helper of staged functions that is staged too."""
    return Replacement(function.__name__, function, staged=True)


def native(function: Callable[..., Any]) -> Replacement:
    """A helper of staged functions that runs as it is."""
    return Replacement(function.__name__, function)


def _member(table: dict[str, Replacement]) -> Callable[..., Callable[[F], F]]:
    def named(*names: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            table.update({name: Replacement(f"ndarray.{name}", function) for name in names})
            return function

        return register

    return named


method, attribute = _member(METHODS), _member(ATTRIBUTES)


class Proxy:
    """Our stand-in for an object of NumPy's or SciPy's, such as `np.r_` or a sparse matrix. Its
    methods and operators run as they are, on tracers. It must not change once it is made."""

    python_type: type  # of the object that it stands for

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        raise unsupported(f"{self.python_type.__name__}.{name}")


class Overriding(Proxy):
    """A proxy that decides what the library's functions make of it, as ndarray's subclasses do."""

    __array_ufunc__ = None  # so that NumPy's scalars leave their operators to it

    def override(self, replacement: Replacement, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


# Each gets an object of the caller's, and `part(name)`, which gives an attribute of it as staged
# code sees it. Only the object's class and those parts are guarded.
PROXIES: dict[type, Callable[[Any, Callable[[str], Any]], Any]] = {}


def stands_for(*kinds: type) -> Callable[[F], F]:
    """Registers what makes the `Proxy` for an object of these classes."""

    def register(make: F) -> F:
        PROXIES.update(dict.fromkeys(kinds, make))
        return make

    return register


def by_class(test: Callable[[type], bool]) -> Callable[[type], bool]:
    """Remembers what a test answers for each class."""
    return lru_cache(maxsize=1024)(test)


def replacement_for(function: Any) -> Replacement | None:
    load_extensions()
    try:
        return FUNCTIONS.get(function)
    except TypeError:
        return None


def unsupported(what: str, advice: str = "") -> CannotCompileError:
    return CannotCompileError(f"cannot compile {what}", advice)
