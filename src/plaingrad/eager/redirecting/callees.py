"""What to call in place of each thing that the running function calls."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from plaingrad.eager.leaks.texts import only_shows
from plaingrad.eager.nests import leaves
from plaingrad.eager.redirecting.authorship import is_library, is_ours
from plaingrad.eager.redirecting.foreign_arrays import call_pandas
from plaingrad.eager.redirecting.natives import SPECIAL, call_native, run_text
from plaingrad.eager.redirecting.redirects import Globals, Redirect
from plaingrad.eager.redirecting.rewriting import HOOKS, is_rewritten, rewritten
from plaingrad.library.classes.labelled import is_pandas
from plaingrad.library.random import GENERATORS
from plaingrad.library.registry import PROXIES, Proxy, Replacement
from plaingrad.library.tracers import Tracer
from plaingrad.stage.values.instances import is_plain_class, is_python_class
from plaingrad.user_code import is_trusted

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks

# These look at the frame that calls them.
FRAME_BOUND = frozenset(map(id, [super, locals, globals, vars, dir]))
# Their functions look at the caller's frame too, or are the library's own.
LEFT_ALONE = frozenset(
    [
        *("collections", "contextlib", "dataclasses", "inspect", "logging", "pdb", "traceback"),
        *("typing", "warnings", "numpy", "scipy", "plaingrad"),
    ]
)
Function = Callable[..., Any]


class Callees:
    def __init__(self, hooks: Hooks) -> None:
        self.hooks = hooks
        self.made: dict[int, tuple[Any, Any]] = {}  # by the id of what each stands for
        # Our own modules whose functions are written like the user's.
        self._staged_modules: set[str] = set()

    def find(self, function: Any) -> Function:
        if type(function) is Redirect:
            return function
        if isinstance(function, Replacement):
            if function.staged:
                self._staged_modules.add(function.function.__module__)
                return self._rewritten(function.function)
            return functools.partial(self.hooks.apply, function)
        if type(function) is BuiltinFunctionType and id(function) in SPECIAL:
            return functools.partial(call_native, self.hooks, function)
        if function is eval or function is exec:
            return functools.partial(run_text, self.hooks, function)
        if id(function) in FRAME_BOUND:
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "_plaingrad_inside"):
            return self.find(function._plaingrad_inside(functools.partial(getattr, function)))
        if is_ours(function):
            return function  # type: ignore[no-any-return]
        if only_shows(function):
            return self.hooks.texts.showing(function)
        is_of_pandas = isinstance(function, MethodType) and is_pandas(function.__self__)
        if is_of_pandas and is_trusted(function.__module__):
            return functools.partial(call_pandas, self.hooks, function)
        if hasattr(type(function), "cache_info"):
            return self.once(function, lambda: self._memoised(function))  # type: ignore[no-any-return]
        if isinstance(function, FunctionType) and id(function) not in SPECIAL:
            module = str(function.__globals__.get("__name__"))
            if module in self._staged_modules or not is_trusted(module):
                return self._rewritten(function)
            if module.partition(".")[0] in LEFT_ALONE:
                return function
        if type(function) is functools.partial:
            return functools.partial(
                self.find(self.hooks.load(function.func)), *function.args, **function.keywords
            )
        if type(getattr(function, "__self__", function)) in (*PROXIES, *GENERATORS):
            return functools.partial(self.hooks.proxies.call_method, function)
        if isinstance(function, MethodType):
            if isinstance(function.__self__, Proxy):
                return functools.partial(self.hooks.proxies.call_ours, function)
            return MethodType(self.find(function.__func__), function.__self__)
        if isinstance(function, type) and is_library(function):
            return Redirect(self.hooks, function)
        if (
            isinstance(function, type)
            and is_plain_class(function)
            and type(function).__call__ is type.__call__
        ):
            return functools.partial(self._instantiate, function)
        if is_python_class(type(function)) and not isinstance(function, type):
            method = getattr(function, "__call__", None)  # noqa: B004
            if isinstance(method, MethodType):
                return self.find(method)
        return functools.partial(call_native, self.hooks, function)

    def _memoised(self, original: Any) -> Function:
        """In place of the user's cache, which must not come to hold tracers."""
        function = self.find(original.__wrapped__)
        is_typed = hasattr(original, "cache_parameters") and original.cache_parameters()["typed"]
        cached = functools.lru_cache(maxsize=None, typed=is_typed)(function)

        def call(*args: Any, **kwargs: Any) -> Any:
            has_tracer = any(isinstance(leaf, Tracer) for leaf in leaves((args, kwargs)))
            return (function if has_tracer else cached)(*args, **kwargs)

        return call

    def _instantiate(self, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
        instance = (
            kind.__new__(kind)
            if kind.__new__ is object.__new__
            else kind.__new__(kind, *args, **kwargs)
        )
        if isinstance(instance, kind):
            if kind.__new__ is object.__new__:
                self.hooks.journal.exempt(instance)
            # A dataclass's own __init__ has no source, so we cannot redirect its call of this.
            own = getattr(instance, "__dict__", {})
            if hasattr(instance, "__post_init__"):
                own["__post_init__"] = functools.partial(self._post_init, instance)
            self.find(type(instance).__init__)(instance, *args, **kwargs)
            own.pop("__post_init__", None)
        return instance

    def _post_init(self, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The method must not find our redirection among the attributes."""
        vars(instance).pop("__post_init__", None)
        return self.find(instance.__post_init__)(*args, **kwargs)

    def _rewritten(self, function: Any) -> Function:
        self.hooks.journal.variables(function)
        names = function.__code__.co_freevars
        if type(function.__globals__) is Globals or (
            HOOKS in names and function.__closure__[names.index(HOOKS)].cell_contents is self.hooks
        ):
            return function  # type: ignore[no-any-return]
        return self.once(function, lambda: self._rewrite(function))  # type: ignore[no-any-return]

    def _rewrite(self, function: FunctionType) -> Function:
        # One that an earlier execution made needs only this execution's hooks.
        names, is_ready = function.__globals__, is_rewritten(function.__code__)
        code = function.__code__ if is_ready else rewritten(function.__code__, names)
        if code is None:
            # With no source, what can be redirected is what the function finds among its globals.
            code = function.__code__
            names = self.once(names, lambda: Globals(self.hooks, function.__globals__))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(CellType(self.hooks) if x == HOOKS else cells[x] for x in code.co_freevars)
        twin = FunctionType(code, names, function.__name__, function.__defaults__, closure)
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin

    def once(self, thing: Any, make: Callable[[], Any]) -> Any:
        if id(thing) not in self.made:
            self.made[id(thing)] = thing, make()
        return self.made[id(thing)][1]
