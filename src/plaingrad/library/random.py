"""Random generators. NumPy itself makes each draw, so the stream is the one that Python gets."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.ir import FLOAT64, INT64, Value
from plaingrad.library.broadcasting import broadcast_shapes, require_broadcastable
from plaingrad.library.effects import LOG, Deferred, object_at, perform
from plaingrad.library.registry import Proxy, Replacement, unsupported
from plaingrad.library.values import (
    allocate,
    as_array,
    dims_of,
    integer,
    is_integer,
    new_array,
    operand,
    scalar,
    shape_of,
    supported,
    value_of,
)

GENERATORS: set[type] = set()  # NumPy's classes, once `numpy.random` has been imported
# The parameters that come before `size`.
CONTINUOUS = {
    **dict.fromkeys(["random", "random_sample", "standard_normal", "standard_exponential"], ""),
    "standard_cauchy": "",
    "standard_gamma": "shape",
    "standard_t": "df",
    "chisquare": "df",
    "beta": "a b",
    "gamma": "shape scale",
    "laplace": "loc scale",
    "logistic": "loc scale",
    "gumbel": "loc scale",
    "rayleigh": "scale",
    "weibull": "a",
    "vonmises": "mu kappa",
}
DISCRETE = {"poisson": "lam", "binomial": "n p", "geometric": "p", "negative_binomial": "n p"}
DISCRETE |= dict.fromkeys(["integers", "randint"], "low high")


def _invoke(generator: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if log := LOG.get():
        log.remember(generator)
    return getattr(generator, name)(*args, **kwargs)


class Generator(Proxy):
    def __init__(self, kind: type, generator: Any) -> None:
        """`generator` is the real one, or a `Deferred` that finds it at run time."""
        self.python_type, self._generator = kind, generator

    @classmethod
    def at_address(cls, kind: type, address: Value) -> Generator:
        return cls(kind, Deferred(object_at, [integer(address)]))

    def _call(self, name: str, args: Any, kwargs: Any, dtype: Any = None, shape: Any = ()) -> Any:
        if dtype is not None:
            allocate(shape, dtype, ())  # for its checks of the shape
        return perform(Deferred(_invoke, [self._generator, name, *args], kwargs), dtype, shape)

    def seed(self, seed: Any = None) -> None:
        self._call("seed", [seed], {})


class RandomGenerator(Generator):
    def __getattr__(self, name: str) -> Any:
        if hasattr(self.python_type, name) and name in CONTINUOUS | DISCRETE:
            return Replacement(name, partial(self._draw, name))
        return super().__getattr__(name)

    def _draw(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        names = (CONTINUOUS | DISCRETE)[name].split()
        given = dict(zip([*names, "size", "dtype"], args, strict=False)) | kwargs
        if "out" in given or len(args) > len(names) + 2:
            raise unsupported(f"this call of {name}")
        size, dtype = given.get("size"), INT64 if name in DISCRETE else FLOAT64
        parameters = [given[each] for each in names if given.get(each) is not None]
        shape = broadcast_shapes(*map(shape_of, parameters)) if size is None else dims_of(size)
        (value,) = self._call(name, args, kwargs, supported(given.get("dtype", dtype)), shape)
        if shape or size is not None:
            return new_array(value)
        return scalar(
            value, weak=name != "integers" and (name != "randint" or "dtype" not in given)
        )

    def _standard(self, name: str, size: Any, *parameters: Any) -> Any:
        """These draws are smooth in their parameters, which NumPy applies in the same way."""
        shape = broadcast_shapes(*map(shape_of, parameters))
        if size is not None:
            require_broadcastable(shape, dims_of(size))
        return self._draw(name, tuple(map(integer, shape)) or None if size is None else size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale = _double(loc), _scale(scale)
        return loc + scale * self._standard("standard_normal", size, loc, scale)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        low, high = _double(low), _double(high)
        if self.python_type.__name__ == "Generator":  # RandomState allows it
            ops.check(~ops.any_of(value_of(high < low)), ValueError, "high - low < 0")
        return low + (high - low) * self._standard("random", size, low, high)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _scale(scale) * self._standard("standard_exponential", size, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _double(np.exp(self.normal(mean, sigma, size)))

    def rand(self, *shape: Any) -> Any:
        return self.random_sample(shape or None)

    def randn(self, *shape: Any) -> Any:
        return self._draw("standard_normal", shape or None)

    def permutation(self, x: Any) -> Any:
        if not is_integer(x):
            return as_array(x)[self.permutation(as_array(x).shape[0])]
        return new_array(*self._call("permutation", [x], {}, INT64, dims_of(x)))

    def shuffle(self, x: Any) -> None:
        if isinstance(x, list):
            raise unsupported("shuffling a list")
        x[...] = self.permutation(x)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        if not is_integer(a):
            return as_array(a)[self.choice(as_array(a).shape[0], size, replace, p)]
        shape = () if size is None else dims_of(size)
        (value,) = self._call("choice", [a, size, replace, p], {}, INT64, shape)
        return scalar(value, weak=True) if size is None else new_array(value)


def _double(x: Any) -> Any:
    value = value_of(operand(x), FLOAT64)
    return new_array(value) if value.shape else scalar(value, weak=True)


def _scale(x: Any) -> Any:
    ops.check(~ops.any_of(value_of(x, FLOAT64) < 0), ValueError, "scale < 0")
    return _double(x)


def create(
    proxy: type[Generator], make: Callable[..., Any], kind: type, seed: Any = None
) -> Generator:
    """No branch or loop can choose among generators, so one at a time comes from each call."""
    if isinstance(seed, proxy) and seed.python_type is kind:
        return seed
    latest = threading.local()

    def new(seed: Any) -> int:
        latest.generator = make(seed)
        return id(latest.generator)

    return proxy.at_address(kind, *perform(Deferred(new, [seed]), INT64))
