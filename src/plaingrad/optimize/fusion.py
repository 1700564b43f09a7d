"""Arrays that are not in memory: recipes for an element, which fuse into the loops using them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from plaingrad import ir, ops
from plaingrad.ir import Dim, DType, Shape, Value
from plaingrad.ops import Region

Index = tuple[Dim, ...]
# None where the step along an axis is not a plain stride.
Steps = tuple["Dim | None", ...]


# The elements computed so far for one store, so that an operand used twice is computed once.
Done = dict[tuple["Lazy", Index], Value]


class Leaf(NamedTuple):
    """Memory that a recipe reads, or None for a counter, and how each axis of it steps there."""

    region: Region | None
    steps: Steps


class Lazy:
    """An array. Either it is a `region` of memory, or `compute` gives an element from the
    elements of `operands`."""

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        compute: Callable[[Index, Done], Value],
        operands: Sequence[Lazy] = (),
        cost: int = 0,
        restep: Callable[[Steps], Steps] = lambda steps: steps,
        leaf: Leaf | None = None,
    ) -> None:
        self.shape, self.dtype, self.compute = shape, dtype, compute
        self.operands, self.own_cost, self.restep, self.leaf = operands, cost, restep, leaf
        self.region: Region | None = None
        self.wants_memory = False  # too dear to compute once for each of its uses
        self.rearranges = self.is_matrix_product = False
        self.position = ir.current().position

    @staticmethod
    def view(region: Region) -> Lazy:
        lazy = Lazy(region.shape, region.dtype, lambda index, done: ops.read(region.element(index)))
        lazy.region, lazy.leaf = region, Leaf(region, region.strides)
        return lazy

    def become(self, region: Region) -> None:
        self.__dict__.update(vars(Lazy.view(region)))

    def at(self, index: Index, done: Done) -> Value:
        if (self, index) not in done:
            done[self, index] = self.compute(index, done)
        return done[self, index]

    def in_memory(self) -> Region | None:
        """A region that shows this array, if there is one now."""
        inner = self.operands[0].in_memory() if self.rearranges else None
        if inner is None:
            return self.region
        return inner._replace(shape=self.shape, strides=self.restep(inner.strides))  # type: ignore[arg-type]

    def walk(self) -> list[Lazy]:
        """Each part of the recipe once, operands first."""
        found: dict[Lazy, None] = {}

        def visit(part: Lazy) -> None:
            for operand in part.operands:
                if operand not in found:
                    visit(operand)
            found[part] = None

        visit(self)
        return list(found)

    def cost(self) -> int:
        """Of one element, given that the parts that want memory get it."""
        parts, total = [self], 0
        for part in parts:
            is_loaded = part is not self and part.wants_memory
            total += 1 if is_loaded else part.own_cost + (part.leaf is not None)
            parts += [x for x in part.operands if x not in parts and not is_loaded]
        return total

    def leaves(self) -> set[Leaf]:
        found: dict[Lazy, set[Leaf]] = {}
        for part in self.walk():
            inner = {leaf for operand in part.operands for leaf in found[operand]}
            found[part] = {Leaf(leaf.region, part.restep(leaf.steps)) for leaf in inner}
            found[part] |= {part.leaf} if part.leaf else set()
        return found[self]


def elementwise(
    op: ops.Elementwise, operands: Sequence[Lazy | Value], dtype: DType, attrs: Any = ()
) -> Lazy:
    arrays, position = [x for x in operands if isinstance(x, Lazy)], ir.current().position

    def compute(index: Index, done: Done) -> Value:
        elements = [x.at(index, done) if isinstance(x, Lazy) else x for x in operands]
        with ir.placed(position):
            return op(*elements, **dict(attrs))

    weight = 4 if arrays[0].dtype.kind == "c" else 1
    return Lazy(arrays[0].shape, dtype, compute, arrays, weight * op.cost)


def arranged(x: Lazy | Value, shape: Shape, axes: Sequence[int | None]) -> Lazy:
    if isinstance(x, Value):
        return Lazy(shape, x.dtype, lambda index, done: x)

    def restep(steps: Steps) -> Steps:
        return tuple(0 if axis is None else steps[axis] for axis in axes)

    def compute(index: Index, done: Done) -> Value:
        return x.at(
            tuple(index[axes.index(a)] if a in axes else 0 for a in range(len(x.shape))), done
        )

    lazy = Lazy(shape, x.dtype, compute, [x], restep=restep)
    lazy.rearranges = True
    return lazy


def counter(length: Dim) -> Lazy:
    return Lazy(
        (length,), ir.INT64, lambda index, done: ir.as_value(index[0]), leaf=Leaf(None, (8,))
    )


def gathered(region: Region, offsets: Lazy) -> Lazy:
    """`region` gives all but the offsets."""
    leading = len(offsets.shape)

    def compute(index: Index, done: Done) -> Value:
        block = region._replace(offset=offsets.at(index[:leading], done))
        return ops.read(block.element(index[leading:]))

    padding = (0,) * len(region.shape)
    leaf = Leaf(region, (None,) * leading + region.strides)
    shape = offsets.shape + region.shape
    return Lazy(shape, region.dtype, compute, [offsets], 2, lambda steps: steps + padding, leaf)
