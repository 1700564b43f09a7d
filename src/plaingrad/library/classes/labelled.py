"""pandas' Series and DataFrame, where their values are tracers.

The labels are constants, so whatever concerns them is left to pandas itself. pandas is only ever
reached through an object of the user's, and is never imported.
"""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from plaingrad.library.nesting import leaves, rebuilt
from plaingrad.library.python.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import (
    FUNCTIONS,
    Overriding,
    Replacement,
    by_class,
    name_of,
    unsupported,
)
from plaingrad.library.tracers import TIER, Array, Scalar, Shown, Tracer
from plaingrad.library.values import as_array, is_integer, python_type, require, scalar, shape_of

ADVICE = "Take the numbers with .to_numpy(), and go on with NumPy."
ALIGNING = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow)
CHANGING_METHODS = ("insert", "isetitem", "pop", "sort", "update")
# These are not ufuncs, but only apply ufuncs to what they are given.
KEEPS_LABELS = re.compile(
    r"numpy\.(fix|is(pos|neg)inf|polynomial\.\w+\.[a-z]+val)"
    r"|scipy\.special\.\w+\.(lambertw|\w+vp|zeta|softplus|assoc_laguerre)"
)
# Filled in by `labelled_methods`. Each takes a `Labelled` first.
LABELLED_METHODS: dict[str, Callable[..., Any]] = {}
LABELLED_FUNCTIONS: dict[Any, Callable[..., Any] | None] = {}  # None if we lack it


@by_class
def is_pandas_class(kind: type) -> bool:
    return any(base.__module__.partition(".")[0] == "pandas" for base in kind.__mro__)


def is_pandas(thing: Any) -> bool:
    return is_pandas_class(type(thing))


def memory_of(table: Any) -> list[np.ndarray[Any, Any]]:
    """The arrays in which it keeps its numbers. The public ways to them make copies."""
    blocks = getattr(getattr(table, "_mgr", None), "blocks", ())
    return [block.values for block in blocks if isinstance(block.values, np.ndarray)]


class Pandas(Overriding):
    """A stand-in for an object of pandas'."""

    __pandas_priority__ = 5000  # so that pandas leaves its operators to it

    def override(self, replacement: Replacement, args: Any, kwargs: Any) -> Any:
        return self.dispatch(replacement.original, replacement, args, kwargs)

    def dispatch(self, original: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return dispatch(original, run, args, kwargs)

    def length(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return operator.index(self.length())

    def __bool__(self) -> bool:
        raise ValueError(
            f"The truth value of a {self.python_type.__name__} is ambiguous. "
            "Use a.empty, a.bool(), a.item(), a.any() or a.all()."
        )

    def __setitem__(self, *args: Any) -> None:
        raise unsupported(f"a change to a {self.python_type.__name__}", ADVICE)

    __delitem__ = __setitem__


class Constant(Pandas):
    """An object of pandas' that staged code has from the caller."""

    def derive(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


def _operator(function: Any, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Pandas, *others: Any) -> Any:
        operands = (*others, self) if is_reflected else (self, *others)
        return self.dispatch(function, FUNCTIONS[function], operands, {})

    return method


for _function in (*UFUNCS, *IN_PLACE):
    _name = _function.__name__.rstrip("_")
    setattr(Pandas, f"__{_name}__", _operator(_function))
    if _function in IN_PLACE.values():
        setattr(Pandas, f"__r{_name}__", _operator(_function, is_reflected=True))


def derived(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """What a pure function gives for pandas' objects and other constants, at each call."""
    constants = [x for x in leaves((args, kwargs)) if isinstance(x, Constant)]
    return constants[0].derive(function, args, kwargs) if constants else function(*args, **kwargs)


def has_labels(thing: Any) -> bool:
    return isinstance(thing, Pandas) or is_pandas(thing)


def bare(thing: Any) -> Any:
    """`thing`, with each of pandas' objects in it replaced by the array that NumPy would make."""

    def array(x: Any) -> Any:
        if isinstance(x, Labelled):
            return x.numbers
        return as_array(derived(np.asarray, x)) if has_labels(x) else x

    return rebuilt(thing, array) if any(map(has_labels, leaves(thing))) else thing


def _parts(thing: Any) -> tuple[Any, ...]:
    """Its numbers and its axes, or else its name."""
    if type(thing) not in (sys.modules["pandas"].Series, sys.modules["pandas"].DataFrame):
        return (f"a {type(thing).__name__}",)
    for dtype in thing.dtypes if thing.ndim == 2 else [thing.dtype]:
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biufc":
            return (f"a {type(thing).__name__} of dtype {dtype}",)
    return thing.to_numpy(), *thing.axes


def holds_numbers(thing: Pandas) -> bool:
    """Whether it is a Series that `labelled` takes."""
    return (
        len(thing.axes) == 1
        if isinstance(thing, Labelled)
        else derived(_is_series_of_numbers, thing) is True
    )


def _is_series_of_numbers(thing: Any) -> bool:
    return len(_parts(thing)) == 2


def labelled(thing: Any) -> Labelled:
    if isinstance(thing, Labelled):
        return thing
    numbers, *axes = derived(_parts, thing)
    if not axes:
        raise unsupported(f"arithmetic on {numbers}", "Convert it with .to_numpy(float).")
    return Labelled(as_array(numbers), *axes)


class Labelled(Pandas):
    """A Series or a DataFrame. Only its in-place operators write to `numbers`."""

    def __init__(self, numbers: Any, *axes: Any) -> None:
        self.numbers: Array = numbers
        self.axes = axes

    @property
    def python_type(self) -> type:  # type: ignore[override]
        return getattr(sys.modules["pandas"], ("Series", "DataFrame")[len(self.axes) - 1])  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "ndim", "dtype"):
            return getattr(self.numbers, name)
        if name in LABELLED_METHODS:
            return MethodType(LABELLED_METHODS[name], self)
        if name.startswith("_"):
            raise AttributeError(name)
        raise unsupported(f"{self.python_type.__name__}.{name} of values that vary", ADVICE)

    index = property(lambda self: self.axes[0])
    values = property(lambda self: self.to_numpy())
    iloc = property(lambda self: _Positions(self.numbers, *self.axes))

    def length(self) -> Any:
        return self.numbers.shape[0]

    def as_array(self) -> Array:
        return self.numbers

    def around(self, array: Any) -> Any:
        """The real thing, given its numbers."""
        return self.python_type(array, *self.axes)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return self.numbers.__array__(*args, **kwargs)

    def __repr__(self) -> str:
        show = Shown(lambda array: repr(self.around(array)))
        return TIER.get().reveal(show, self.numbers, (), {})  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numbers if len(self.axes) == 1 else self.axes[1])

    def __contains__(self, label: Any) -> bool:
        return bool(derived(operator.contains, self.axes[-1], label))

    def __getitem__(self, key: Any) -> Any:
        if len(self.axes) == 1 and is_integer(key) and isinstance(key, Tracer):
            if not derived(_counts_from_zero, self.index):
                raise unsupported("a label that is known only at run time", "Use .iloc.")
            require((key >= 0) & (key < self.length()), KeyError, "the label is not in the index")
            return self.numbers[key]
        if len(self.axes) > 1 or any(isinstance(x, Tracer | Labelled) for x in leaves(key)):
            raise unsupported(f"this subscript of a {self.python_type.__name__}", ADVICE)
        return self.taken(derived(operator.getitem, derived(numbering, self.index), key))

    def taken(self, places: Any) -> Any:
        """What pandas did to the `numbering` of a Series, done to the Series."""
        if not has_labels(places):
            return self.numbers[places]
        found = labelled(places)
        if found.dtype.kind == "i":
            return Labelled(self.numbers[found.numbers], found.index)
        is_missing = np.isnan(found.numbers)
        rows = np.where(is_missing, 0, found.numbers).astype(int)
        return Labelled(np.where(is_missing, np.nan, self.numbers[rows]), found.index)


class _Positions(Labelled):
    def __getitem__(self, key: Any) -> Any:
        if is_integer(key) and len(self.axes) == 1:
            return self.numbers[key]
        if len(self.axes) > 1 or any(isinstance(x, Tracer | Labelled) for x in leaves(key)):
            raise unsupported(f"this use of {self.python_type.__name__}.iloc", ADVICE)
        return self.taken(derived(_by_position, self.index, key))


def numbering(index: Any) -> Any:
    return sys.modules["pandas"].Series(np.arange(len(index)), index)


def _by_position(index: Any, key: Any) -> Any:
    return numbering(index).iloc[key]


def _counts_from_zero(index: Any) -> bool:
    return bool(index.equals(sys.modules["pandas"].RangeIndex(len(index))))


def _are_equal(index: Any, other: Any) -> bool:
    return bool(index.equals(other))


def are_equal(index: Any, other: Any) -> bool:
    return index is other or bool(derived(_are_equal, index, other))


def _joined(index: Any, other: Any) -> Any:
    return numbering(index).align(numbering(other))


def dispatch(original: Any, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A call of the library's `run`, as pandas has it for the function `original`."""
    if original in (operator.matmul, np.matmul) and not kwargs:
        return matrix_product(*args)
    if original in IN_PLACE:
        return _in_place(original, *args)
    is_ufunc = isinstance(original, np.ufunc) and original.signature is None
    if (is_ufunc or original in UFUNCS) and not kwargs:
        return elementwise(original, run, args)
    if is_ufunc or isinstance(getattr(original, "__self__", None), np.ufunc):
        raise unsupported(f"this call of {name_of(original)} on pandas' objects", ADVICE)
    if (
        KEEPS_LABELS.fullmatch(name_of(original))
        and args
        and not any(map(has_labels, kwargs.values()))
    ):
        count = len(args) if name_of(original).startswith("scipy") else 1
        return elementwise(None, lambda *x: run(*x, *bare(args[count:]), **kwargs), args[:count])
    if original in LABELLED_FUNCTIONS and any(map(has_labels, (*args, *kwargs.values()))):
        ours = LABELLED_FUNCTIONS[original]
        if ours is None or not args or not has_labels(args[0]):
            raise unsupported(f"this call of {name_of(original)} on pandas' objects", ADVICE)
        return Replacement(name_of(original), ours)(labelled(args[0]), *args[1:], **kwargs)
    if any(map(callable, args)):  # What it hands on to the user's function keeps its labels.
        outer = partial(map, lambda x: bare(x) if has_labels(x) else x)
        return run(*outer(args), **dict(zip(kwargs, outer(kwargs.values()), strict=True)))
    return run(*bare(args), **bare(kwargs))


def elementwise(original: Any, run: Callable[..., Any], args: Any) -> Any:
    if original in UFUNCS and isinstance(args[0], Array) and has_labels(args[-1]):
        original = UFUNCS[original] if original not in ALIGNING else original
    operands = [
        bare(x) if issubclass(python_type(x), sys.modules["pandas"].Index) else x for x in args
    ]
    operands = [labelled(x) if has_labels(x) else x for x in operands]
    tables = [x for x in operands if isinstance(x, Labelled)]
    if not tables:
        return run(*bare(args))
    axes = max((x.axes for x in tables), key=len)
    pairs = [pair for x in tables for pair in zip(x.axes[::-1], axes[::-1], strict=False)]
    if not all(are_equal(*pair) for pair in pairs):
        if original not in ALIGNING or len(axes) > 1:
            raise unsupported(
                "this operation between pandas' objects whose labels differ",
                "Align them first, with .reindex or .align.",
            )
        places = derived(_joined, *[x.index for x in tables])
        operands = tables = [x.taken(y) for x, y in zip(tables, places, strict=True)]
        axes = tables[0].axes
    if original in (operator.floordiv, operator.mod, divmod) and tables[0].dtype.kind != "f":
        raise unsupported("whole-number division of pandas' integers", ADVICE)
    widest = next(x.numbers for x in tables if len(x.axes) == len(axes))
    found = run(*[_weakened(x) if original in UFUNCS else x for x in bare(operands)])

    def wrap(numbers: Any) -> Any:
        message = "the result does not have the shape of the labels"
        require(len(shape_of(numbers)) == len(axes), ValueError, message)
        for length, wanted in zip(numbers.shape, widest.shape, strict=True):
            require(length == wanted, ValueError, message)
        return Labelled(numbers, *axes)

    return found if found is NotImplemented else rebuilt(found, wrap)


def _weakened(x: Any) -> Any:
    """pandas' operators take NumPy's floats for Python's."""
    return scalar(x.value, weak=True) if isinstance(x, Scalar) and x.dtype == float else x


def _in_place(function: Any, target: Any, other: Any) -> Any:
    if isinstance(target, Array):
        return Labelled(function(target, bare(other)), *labelled(other).axes)
    found = IN_PLACE[function](target, other)
    is_own = isinstance(target, Labelled) and found.dtype == target.dtype
    if not is_own or not all(map(are_equal, target.axes, found.axes)):
        raise unsupported("this change to one of pandas' objects", "Write a = a + b for a += b.")
    target.numbers[...] = found.numbers
    return target


def matrix_product(left: Any, right: Any) -> Any:
    sides = [labelled(x) if has_labels(x) else x for x in (left, right)]
    first, last = (x.axes if isinstance(x, Labelled) else None for x in sides)
    if first and last and not are_equal(first[-1], last[0]):
        raise unsupported("a product of pandas' objects whose labels differ", ADVICE)
    found = as_array(bare(sides[0])) @ as_array(bare(sides[1]))
    axes = (*(first or ())[:-1], *(last or ())[1:])
    if axes and len(axes) != len(shape_of(found)):
        raise unsupported("a product of a DataFrame and a matrix", ADVICE)
    return Labelled(found, *axes) if axes else found
