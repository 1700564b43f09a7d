"""What compiled code takes from the outside, what it assumes of it, and what it hands back.

A `Source` is a way to reach an object from a call. The entry point follows each source, holds the
object to its guards, and hands the inputs to the kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any, Literal

from plaingrad.ir import Dim, DType, Shape, Value
from plaingrad.placement import Place
from plaingrad.records import dataclass

MISSING = type("Missing", (), {})()  # what a source gives for a key or attribute that is not there
# Run-time lengths, and integers of this size, are promised to stay within it.
MODEST = 2**40

Root = Literal["constant", "callee", "argument", "keyword"]
Step = Root | Literal["attribute", "class_attribute", "index", "key", "call"]


@dataclass(frozen=True, eq=False)
class Source:
    """The key of a `call` is a function of the parent, and the sources of its other arguments."""

    step: Step
    key: Any
    parent: Source | None = None

    def __post_init__(self) -> None:
        key = id(self.key) if self.step == "constant" else self.key
        object.__setattr__(self, "_identity", (self.step, key, self.parent))

    def __hash__(self) -> int:
        return hash(self.__dict__["_identity"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and vars(self)["_identity"] == vars(other)["_identity"]

    def then(self, step: Step, key: Any) -> Source:
        return Source(step, key, self)

    def ancestry(self) -> list[Source]:
        return [self, *(self.parent.ancestry() if self.parent else [])]

    def __str__(self) -> str:
        if self.parent is None:
            return "the function" if self.step == "callee" else f"argument {self.key}"
        if self.parent.step == "constant":
            return str(self.key)
        if self.step == "call" or self.key == "__dict__":
            return str(self.parent)
        is_attribute = self.step == "attribute" or self.parent.key == "__dict__"
        return f"{self.parent}.{self.key}" if is_attribute else f"{self.parent}[{self.key!r}]"


def constant(thing: Any) -> Source:
    return Source("constant", thing)


@dataclass(frozen=True, eq=False)
class Guard:
    """
    is:       the object is `expected`
    type:     its class is `expected`
    equal:    it has the class of `expected`, and is equal; a float has the same bits
    length:   it has `expected` items
    keys:     it is a dict with the keys `expected`, in that order
    same:     it is the object at the source `expected`
    other:    it is not
    apart:    it is an array that shares no range of memory with the one at `expected`
    distance: it is an array whose data lies `expected[1]` bytes after that of `expected[0]`
    """

    test: Literal["is", "type", "equal", "length", "keys", "same", "other", "apart", "distance"]
    source: Source
    expected: Any


@dataclass(eq=False)
class NumberInput:
    source: Source
    example: Any
    param: Value


@dataclass(eq=False)
class AddressInput:
    """An object that callbacks use. `param` is its address."""

    source: Source
    param: Value


@dataclass(eq=False)
class ArrayInput:
    """An ndarray. A length or stride that is a parameter is taken from the first array that has
    it, and the others must agree. With `order`, the array must be dense with its axes in that
    order, outermost first. `buffer` starts at the lowest byte of the array."""

    source: Source
    example: Any
    dtype: DType
    shape: Shape
    strides: tuple[Dim, ...]
    order: tuple[int, ...] | None
    buffer: Value
    writeable: bool | None = None  # what the flag must be, if it matters
    place: Place | None = None  # of an array that is not NumPy's; `example` is then a phantom


@dataclass
class Interface:
    arguments: int
    keywords: tuple[str, ...]
    # In order: a source is followed only after the guards on its parent have held.
    steps: list[Guard | NumberInput | AddressInput | ArrayInput] = field(default_factory=list)

    @property
    def arrays(self) -> list[ArrayInput]:
        return [step for step in self.steps if isinstance(step, ArrayInput)]

    @property
    def place(self) -> Place | None:
        return next((array.place for array in self.arrays if array.place), None)


# How the results of a kernel become Python objects. Each `at` counts the values that it yields.


@dataclass
class NumberResult:
    at: int
    dtype: DType
    weak: bool


@dataclass
class ArrayResult:
    """From `at`: the buffer unless it is that of `base`, the offset, the shape and the strides."""

    at: int
    dtype: DType
    ndim: int
    writeable: bool = True
    base: Source | None = None
    is_residual: bool = False  # it stands for the whole buffer, which only a pullback reads


@dataclass
class Built:
    """`make(*parts)`, or a tuple if there is no `make`."""

    parts: list[Result]
    make: Callable[..., Any] | None = None


@dataclass
class Exported(Built):
    """`make` reads the elements of its parts."""


@dataclass
class Filled(Built):
    """A list, a dict or a subclass of `object`, which the entry point fills without Python."""

    kind: type = list
    keys: Sequence[Any] = ()


Result = NumberResult | ArrayResult | Built | Source
