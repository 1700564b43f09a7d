"""Stand-ins for the numbers and arrays whose contents are known only at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.ir import DType, Value, current
from plaingrad.library.installed import match_like
from plaingrad.library.registry import (
    ATTRIBUTES,
    FUNCTIONS,
    METHODS,
    Replacement,
    name_of,
    replacement_for,
    unsupported,
)
from plaingrad.ops import Region
from plaingrad.user_code import user_position

PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}

# For each axis, a number that sorts as its stride does, with 0 for one that repeats. It is how
# NumPy would lay the array out, even where the strides are run-time values. None if unknown.
Ranks: TypeAlias = tuple[int, ...] | None


def _forward(function: Any) -> Callable[..., Any]:
    return lambda *operands: TIER.get().apply(FUNCTIONS[function], *operands)


def _pair(function: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(function), lambda self, other: TIER.get().apply(
        FUNCTIONS[function], other, self
    )


def _require_transform() -> None:
    """A function with no source can leak a tracer."""
    try:
        current()
    except LookupError:
        raise NotDifferentiableError(
            "this value depends on what was differentiated, and is used after that has ended",
            "Return it from the function, with has_aux=True.",
            user_position(),
        ) from None


class Tier:
    """What happens where the library cannot go on with tracers. While staging, it is refused."""

    def reveal(self, use: Callable[..., Any], tracer: Tracer, args: Any, kwargs: Any) -> Any:
        """`use(value, *args, **kwargs)`, for the value that the tracer stands for."""
        _require_transform()
        raise CannotCompileError(
            f"cannot compile this: it needs the value of a run-time {tracer.python_type.__name__}",
            "Keys of dicts, and the arguments of functions that we lack, must be constants.",
        )

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        _require_transform()
        replacement = replacement_for(function)
        if replacement is None or replacement.staged:
            raise unsupported(name_of(function))
        return replacement(*args, **kwargs)

    def apply(self, replacement: Replacement, /, *args: Any, **kwargs: Any) -> Any:
        """A call of the library through an operator or a method."""
        _require_transform()
        return replacement(*args, **kwargs)

    def missing_member(self, tracer: Tracer, name: str) -> Any:
        raise unsupported(f"{tracer.python_type.__name__}.{name}")

    def adopt(self, array: np.ndarray[Any, Any]) -> Array | None:
        """The tracer for a real array, or None if it is simply a constant."""
        return None

    def whole(self, items: Any) -> Array | None:
        """A new array of a list's items, if there is a quicker way than one by one."""
        return None


TIER: ContextVar[Tier] = ContextVar("tier", default=Tier())  # noqa: B039


def _known(use: Callable[..., Any]) -> Callable[..., Any]:
    """A method that needs the tracer's value, which only the eager tier has."""
    return lambda self, *args, **kwargs: TIER.get().reveal(use, self, args, kwargs)


def reduce_for_pickle(value: Any, protocol: int) -> Any:
    return value.__reduce_ex__(protocol)


class Shown:
    """A use of a value that only turns it into text."""

    def __init__(self, show: Callable[[Any], str]) -> None:
        self.show = show

    def __call__(self, value: Any) -> str:
        return self.show(value)


class Tracer:
    __slots__ = ()
    __pandas_priority__ = 5000  # so that pandas leaves its operators to us

    @property
    def python_type(self) -> type:
        """The class of the object that the function would hold if Python ran it."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise missing_attribute(self, name)
        return member(self, name)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *args: Any, **kwargs: Any) -> Any:
        return TIER.get().call(ufunc if how == "__call__" else getattr(ufunc, how), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return TIER.get().call(function, args, kwargs)

    __bool__, __int__, __index__ = _known(bool), _known(int), _known(operator.index)
    __float__, __complex__, __array__ = _known(float), _known(complex), _known(np.asarray)
    __str__, __repr__, __format__ = _known(str), _known(repr), _known(format)
    __hash__, __reduce_ex__ = _known(hash), _known(reduce_for_pickle)

    __add__, __radd__ = _pair(operator.add)
    __sub__, __rsub__ = _pair(operator.sub)
    __mul__, __rmul__ = _pair(operator.mul)
    __truediv__, __rtruediv__ = _pair(operator.truediv)
    __floordiv__, __rfloordiv__ = _pair(operator.floordiv)
    __mod__, __rmod__ = _pair(operator.mod)
    __divmod__, __rdivmod__ = _pair(divmod)
    __pow__, __rpow__ = _pair(operator.pow)
    __matmul__, __rmatmul__ = _pair(operator.matmul)
    __and__, __rand__ = _pair(operator.and_)
    __or__, __ror__ = _pair(operator.or_)
    __xor__, __rxor__ = _pair(operator.xor)
    __lshift__, __rlshift__ = _pair(operator.lshift)
    __rshift__, __rrshift__ = _pair(operator.rshift)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)
    __eq__, __ne__ = _forward(operator.eq), _forward(operator.ne)
    __neg__, __pos__ = _forward(operator.neg), _forward(operator.pos)
    __invert__, __abs__ = _forward(operator.invert), _forward(operator.abs)
    __getitem__, __setitem__ = _forward(operator.getitem), _forward(operator.setitem)

    def __copy__(self) -> Any:
        return FUNCTIONS[np.copy](self) if self.python_type is np.ndarray else self

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(f"'{type_name(self.python_type)}' object is not iterable")


class Scalar(Tracer):
    """A NumPy scalar, or if `weak` one of Python's own numbers."""

    __slots__ = ("value", "weak")

    def __init__(self, value: Value, weak: bool) -> None:
        self.value, self.weak = value, weak

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def python_type(self) -> type:
        return PYTHON_TYPES[self.dtype.kind] if self.weak else self.dtype.type


class Array(Tracer):
    """An ndarray: a view of a buffer. `writeable` is None if that depends on the path taken."""

    __slots__ = ("ranks", "region", "writeable")

    def __init__(self, region: Region, ranks: Ranks, writeable: bool | None = True) -> None:
        self.region, self.writeable = region, writeable
        self.ranks = ranks

    @property
    def dtype(self) -> DType:
        return self.region.dtype

    @property
    def ndim(self) -> int:
        return len(self.region.shape)

    @property
    def python_type(self) -> type:
        return np.ndarray

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return (self[k] for k in range(self.shape[0]))

    def __len__(self) -> int:
        return operator.index(FUNCTIONS[len](self))

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    __iadd__, __isub__ = _forward(operator.iadd), _forward(operator.isub)
    __imul__, __itruediv__ = _forward(operator.imul), _forward(operator.itruediv)
    __ifloordiv__, __imod__ = _forward(operator.ifloordiv), _forward(operator.imod)
    __ipow__, __imatmul__ = _forward(operator.ipow), _forward(operator.imatmul)
    __iand__, __ior__ = _forward(operator.iand), _forward(operator.ior)
    __ixor__ = _forward(operator.ixor)
    __ilshift__, __irshift__ = _forward(operator.ilshift), _forward(operator.irshift)


class Record(Array):
    """One element of a structured array. Like `np.void`, it is a view."""

    __slots__ = ()

    @property
    def python_type(self) -> type:
        return np.void

    def __iter__(self) -> Iterator[Any]:
        return (self[name] for name in self.dtype.names or ())

    def __copy__(self) -> Any:
        return FUNCTIONS[np.copy](self)[()]


# After `Record`, which must not inherit it.
match_like(Array, np.ndarray)


def type_name(kind: type) -> str:
    """As Python's own messages have it."""
    return f"numpy.{kind.__name__}" if kind.__module__ == "numpy" else kind.__name__


def missing_attribute(tracer: Tracer, name: str) -> AttributeError:
    return AttributeError(f"'{type_name(tracer.python_type)}' object has no attribute '{name}'")


def instances_have(kind: type, name: str) -> bool:
    """`hasattr` of a class also finds what only classes have, such as `__name__`."""
    return any(name in vars(base) for base in kind.__mro__)


def member(tracer: Tracer, name: str) -> Any:
    """An attribute, as the user's code sees it."""
    _require_transform()
    if not hasattr(tracer.python_type, name):
        raise missing_attribute(tracer, name)
    if name in ATTRIBUTES:
        return ATTRIBUTES[name](tracer)
    if name in METHODS:
        return partial(METHODS[name], tracer)
    if not instances_have(tracer.python_type, name):
        raise missing_attribute(tracer, name)
    return TIER.get().missing_member(tracer, name)
