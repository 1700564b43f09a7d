"""The library's stand-ins for objects such as splines, sparse matrices and random generators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.redirecting import foreign_arrays
from plaingrad.library.classes.labelled import Labelled, bare
from plaingrad.library.random import GENERATORS, RandomGenerator
from plaingrad.library.registry import FUNCTIONS, PROXIES, Proxy, Replacement

if TYPE_CHECKING:
    from plaingrad.eager.redirecting.hooks import Hooks


class Proxies:
    """Such an object stays itself until it meets an active value."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._originals: dict[int, tuple[Proxy, Any]] = {}  # by the id of the proxy
        self.replaced: dict[int, Proxy] = {}  # by the id of the original

    def of(self, thing: Any) -> Any:
        """Its stand-in, or the thing itself if the library has none."""
        if type(thing) in GENERATORS:
            return RandomGenerator(type(thing), thing)
        if type(thing) not in PROXIES:
            return thing
        load = self._hooks.load
        proxy = PROXIES[type(thing)](thing, lambda name: self.of(load(getattr(thing, name))))
        self._originals[id(proxy)] = proxy, thing
        return proxy

    def if_active(self, thing: Any) -> Any:
        """Its stand-in, if it has come to hold active values."""
        is_needed = type(thing) in PROXIES and self._hooks.has_active_numbers(thing)
        return self.of(thing) if is_needed else thing

    def replace(self, thing: Any) -> Any:
        """A stand-in for good, for an object in which an active value is about to be stored."""
        self._hooks.journal.contents(self.replaced)
        if type(thing) in PROXIES:
            proxy = self.of(thing)
        else:  # a sparse format that the library takes only by way of another
            proxy = FUNCTIONS[type(thing)](self.of(thing.tocoo()))
        self.replaced[id(thing)], self._originals[id(proxy)] = proxy, (proxy, thing)
        return proxy

    def original(self, proxy: Proxy) -> Any:
        """One that the library made is its own original."""
        return self._originals.get(id(proxy), (proxy, proxy))[1]

    def forget(self) -> None:
        self._originals.clear()
        self.replaced.clear()

    def call_method(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A method of an object that has a stand-in, or that object itself."""
        owner = getattr(method, "__self__", None)
        receiver = method if owner is None else owner
        if not any(map(self._hooks.brings_active, leaves((receiver, args, kwargs)))):
            return self._hooks.call(method, args, kwargs)
        ours = self.of(method) if owner is None else getattr(self.of(owner), method.__name__)
        return self.call_ours(ours, *args, **kwargs)

    def call_ours(self, ours: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A function or method of the library's, which gets stand-ins for its arguments."""
        args, kwargs = nested(self.of, (args, kwargs))
        owner = getattr(ours, "__self__", None)
        if isinstance(ours, Replacement) and ours.staged:
            return foreign_arrays.call_library(self._hooks, ours, args, kwargs)
        if isinstance(owner, Proxy) and not isinstance(owner, Labelled):
            args, kwargs = bare((args, kwargs))
        return (ours if isinstance(owner, Proxy) else self._hooks.callee(ours))(*args, **kwargs)
