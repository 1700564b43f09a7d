"""Nests of numbers and arrays as lists of IR values, on either tier."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, MappingView, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.ir import ArrayType, DType, Value
from plaingrad.library import values
from plaingrad.library.arrays.indexing import field
from plaingrad.library.broadcasting import same
from plaingrad.library.classes.labelled import Labelled, is_pandas_class
from plaingrad.library.registry import PROXIES, one, unsupported
from plaingrad.library.tracers import Array, Ranks, Record, Scalar, Tracer
from plaingrad.placement import place_of
from plaingrad.records import dataclass
from plaingrad.stage.outside.arrays import require_no_floats
from plaingrad.stage.outside.tables import Table
from plaingrad.stage.state.slots import DICTS
from plaingrad.stage.trees import Outline, Path, laid_open, take_apart
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.instances import is_excluded

INEXACT_OR_UNKNOWN = (Tracer, float, complex, np.inexact)


def ends_in_excluded(path: Path) -> bool:
    return bool(path) and is_excluded(*path[-1])


def is_numeric(thing: Any) -> bool:
    """Known integers are left out: they are more use as they are."""
    if type(thing) is np.ndarray:
        return thing.dtype in ir.DTYPES or not (thing.dtype.names is None or thing.dtype.hasobject)
    return isinstance(thing, INEXACT_OR_UNKNOWN)


def is_differentiable(thing: Any) -> bool:
    if is_numeric(thing):
        return isinstance(thing, (float, complex)) or thing.dtype.kind in "fcV"
    if type(thing) in (dict, list, tuple):
        return False
    if (place := place_of(thing)) and (layout := place.phantom(thing)) is not None:
        return layout.dtype.kind in "fcV"
    real = thing.thing if isinstance(thing, Opaque) else thing
    is_array = isinstance(real, np.ndarray) and real.dtype.kind in "fcV"
    kind = values.python_type(real)
    if kind is np.ndarray and is_array:
        values.supported(real.dtype)
    if kind not in PROXIES and (is_array or is_pandas_class(kind)):
        require_no_floats(real._origin.thing if isinstance(real, Table) else real)
    is_subclass = isinstance(real, dict | list) and kind not in (list, *DICTS)
    if is_array or is_subclass or kind in PROXIES:
        raise unsupported(
            f"this derivative with respect to a {kind.__name__}",
            "If it is a constant, let the function close over it.",
        )
    return False


def require_transparent(thing: Any) -> None:
    """For what is neither a leaf nor a nest, but might have differentiated values in it."""
    if isinstance(thing, Labelled):
        raise unsupported(f"a {thing.python_type.__name__} as a result", "Return its .to_numpy().")
    is_holder = isinstance(thing, deque | set | MappingView | Iterator)
    if is_holder or (isinstance(thing, np.ndarray) and thing.dtype.hasobject):
        raise unsupported(f"a {type(thing).__name__} here", "Make a list of it.")


def _fields(array: Array) -> list[Array]:
    names = array.dtype.names
    return [array] if names is None else [x for n in names for x in _fields(field(array, n))]


def contents(leaves: Sequence[Any]) -> list[Value]:
    """A structured array has a value for each field."""
    found = []
    for leaf in leaves:
        if type(leaf) is Scalar:
            found.append(leaf.value)
        elif isinstance(x := _operand(leaf), Array):
            found += [ops.read(part.region) for part in _fields(x)]
        else:
            found.append(values.value_of(x))
    return found


def _operand(leaf: Any) -> Any:
    return leaf if isinstance(leaf, Tracer) else values.operand(leaf)


def _count(dtype: DType) -> int:
    return 1 if dtype.names is None else sum(_count(dtype[name].base) for name in dtype.names)


class Kind(NamedTuple):
    """All of a leaf but its shape and its elements."""

    tracer: type[Tracer]
    dtype: DType
    ndim: int = 0
    weak: bool = False
    ranks: Ranks = ()
    writeable: bool | None = True

    @staticmethod
    def of(leaf: Any) -> Kind:
        x = _operand(leaf)
        if isinstance(x, Array):
            return Kind(type(x), x.dtype, x.ndim, False, x.ranks, x.writeable)
        dtype = x.dtype if type(x) is Scalar else values.dtype_of(x)
        return Kind(Scalar, dtype, 0, values.is_weak(x))

    def make(self, parts: Sequence[Value]) -> Any:
        if self.tracer is Scalar:
            return values.scalar(parts[0], self.weak)
        shape, is_structured = parts[0].shape[: self.ndim], self.dtype.names is not None
        builder: Any = ir.current()
        if builder.is_eager and not is_structured:
            array = builder.hold(parts[0], self.ranks)
        else:
            array = values.allocate(shape, self.dtype, self.ranks, zeroed=is_structured)
            for place, part in zip(_fields(array), parts, strict=True):
                ops.write(place.region, part)
        return (Record if self.tracer is Record else Array)(
            array.region, array.ranks, self.writeable
        )

    @property
    def of_slope(self) -> Kind:
        return Kind(self.tracer, self.dtype, self.ndim, ranks=self.ranks or ())


@dataclass
class Packing:
    outline: Outline
    kinds: list[Kind]

    def groups(self, items: Sequence[Any]) -> Iterator[tuple[Kind, list[Any]]]:
        """The items of each leaf, where there is one item for each value."""
        remaining = iter(items)
        return ((x, list(islice(remaining, _count(x.dtype)))) for x in self.kinds)

    def leaves(self, parts: Sequence[Value]) -> list[Any]:
        return [kind.make(group) for kind, group in self.groups(parts)]

    def unpack(self, parts: Sequence[Value]) -> Any:
        return self.outline.build(iter(self.leaves(parts)))

    def slopes(self, parts: Sequence[Value]) -> Any:
        """A nest of this structure, with None for what has no derivative."""
        return self.arranged(
            [
                kind.of_slope.make(x) if kind.dtype.kind in "fcV" else None
                for kind, x in self.groups(parts)
            ]
        )

    def arranged(self, leaves: Sequence[Any]) -> Any:
        return self.outline.build(iter(leaves), lambda _: None)

    def match(self, thing: Any, types: Sequence[ArrayType], name: str) -> list[Value]:
        """The values of a nest of slopes for this one, whose own values have `types`."""
        pairs = zip(self.groups(types), self.outline.align(thing, name), strict=True)
        return [part for (kind, own), named in pairs for part in _matched(kind, own, *named)]


def _matched(kind: Kind, types: list[ArrayType], name: str, thing: Any) -> list[Value]:
    thing = laid_open(thing)
    if thing is None or kind.dtype.kind not in "fcV":
        return list(map(ops.zeros, types))
    if not isinstance(thing, (*values.NUMBERS, Array, np.ndarray, list)):
        raise TypeError(
            f"{name} is {one(values.python_type(thing))}, and must be a number or an array"
        )
    dtype = values.dtype_of(thing)
    if dtype.names != kind.dtype.names or (dtype.kind, kind.dtype.kind) == ("c", "f"):
        raise TypeError(f"{name} has the dtype {dtype}, and must have {kind.dtype}")
    pairs = zip(contents([thing]), types, strict=True)
    return [values.cast(_shaped(part, type.shape, name), type.dtype) for part, type in pairs]


def _shaped(value: Value, shape: ir.Shape, name: str) -> Value:
    if value.shape == shape:
        return value
    found, wanted = (values.shape_text(x).replace("},{", "}, {") for x in (value.shape, shape))
    name = name.replace("{", "{{").replace("}", "}}")
    message = f"{name} has the shape {found}, and must have {wanted}"
    fits = list(map(same, value.shape, shape)) if len(value.shape) == len(shape) else [False]
    for holds in fits:
        ops.check(holds, ValueError, message, *value.shape, *shape)
    if len(value.shape) != len(shape):
        return ops.full(shape, 0, value.dtype)
    return ops.read(ops.store(value)._replace(shape=shape))


def pack(
    thing: Any,
    is_leaf: Callable[[Any], bool] = is_numeric,
    is_skipped: Callable[[Path], bool] = lambda path: False,
) -> tuple[Packing, list[Any]]:
    """Gives the leaves too."""
    outline, leaves = take_apart(thing, is_leaf, is_skipped)
    leaves = list(map(_operand, leaves))
    return Packing(outline, list(map(Kind.of, leaves))), leaves


def types_of(parts: Sequence[Value]) -> list[ArrayType]:
    return [ArrayType(part.dtype, part.shape) for part in parts]
