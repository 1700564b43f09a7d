"""What a device of the standard cannot do. It is found before the function runs."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations, product

from plaingrad import ops
from plaingrad.analysis import Buffers
from plaingrad.analysis.buffers import may_overlap
from plaingrad.devices.device import NDArray
from plaingrad.devices.standard.arrays import Arrays
from plaingrad.errors import CannotCompileError
from plaingrad.ir import BYTE, COMPLEX128, DType, Function, Node, Value, real_dtype
from plaingrad.ops import Region
from plaingrad.placement import Phantom


def require_dtypes(function: Function, xp: Arrays) -> None:
    for node in function.body.walk():
        for value in node.results:
            if not value.is_buffer and value.dtype not in xp.dtypes:
                cause = f"{xp.place} has no numbers like {value.dtype}"
                raise CannotCompileError(cause, position=node.position)


def require_no_puns(buffers: Buffers, inputs: dict[Value, NDArray | None]) -> None:
    """No bytes may be written as one real dtype, and touched as another."""
    families: dict[Value, dict[DType, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for buffer, nodes in buffers.accesses.items():
        for node in nodes:
            if 0 not in (region := Region.of(node)).shape and not _is_tail(region):
                families[buffers.family(buffer)][real_dtype(region.dtype)].append(node)
    for buffer, example in inputs.items():
        if example is not None and not _may_be_residual(example):
            for dtype, nodes in families[buffers.family(buffer)].items():
                if example.dtype.names or dtype != real_dtype(example.dtype):
                    raise _pun(example.dtype, dtype, nodes[0])
    for lanes in families.values():
        for (one, ones), (other, others) in combinations(lanes.items(), 2):
            for a, b in product(ones, others):
                writes = any(isinstance(x.op, ops.Access) and x.op.writes for x in (a, b))
                if writes and may_overlap(Region.of(a), Region.of(b)):
                    raise _pun(one, other, b)


def _is_tail(region: Region) -> bool:
    """Whether these are the bytes that a copy of a buffer has left after its last element."""
    if region.dtype != BYTE or len(region.shape) != 1 or not isinstance(region.offset, Value):
        return False
    (length,) = region.shape
    if isinstance(length, int) or ops.bounds(length)[1] >= COMPLEX128.itemsize:
        return False
    return ops.affine(region.offset).terms.get(length) == -1


def _may_be_residual(example: NDArray) -> bool:
    return type(example) is Phantom and example.dtype == BYTE and not example.shape


def _pun(one: DType, other: DType, node: Node) -> CannotCompileError:
    return CannotCompileError(
        f"the array API standard cannot hold {one} and {other} in the same memory",
        "Convert with astype rather than view, and keep the fields of records in separate arrays.",
        node.position,
    )
