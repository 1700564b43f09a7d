"""Products of large matrices, by the BLAS that NumPy has already loaded, or else by SciPy's."""

from __future__ import annotations

from collections.abc import Callable

from plaingrad import ir
from plaingrad.codegen.cpu import libraries
from plaingrad.codegen.text import Code, literal, scalar_type
from plaingrad.ir import Dim, Value
from plaingrad.ops import Region

PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}


def _is_row_major(matrix: Region) -> bool:
    """Both strides may be one element, where an axis has length 1."""
    (rows, columns), itemsize = matrix.strides, matrix.dtype.itemsize
    return columns == itemsize and (rows != itemsize or matrix.shape[1] == 1)


def gemm(
    code: Code,
    get: Callable[[Value], str],
    data: Callable[[Value], str],
    out: Region,
    a: Region,
    b: Region,
    accumulates: bool,
) -> None:
    dtype = out.dtype
    symbol, integer = f"blas.{PREFIXES[dtype.char]}gemm", libraries.blas_integer()

    def boxed(type: str, *values: str) -> str:
        box = code.alloca(f"[2 x {type}]")
        for k, value in enumerate(values):
            code.store(type, value, code.let(f"getelementptr {type}, ptr {box}, i64 {k}"))
        return f"ptr {box}"

    def count(value: str) -> str:
        return boxed(integer, value if integer == "i64" else code.let(f"trunc i64 {value} to i32"))

    def number(value: int) -> str:
        part = ir.real_dtype(dtype)
        return boxed(scalar_type(part), literal(value, part), literal(0, part))

    def matrix(region: Region) -> list[str]:
        stride = get(ir.as_value(region.strides[0 if _is_row_major(region) else 1]))
        leading = code.let(f"sdiv i64 {stride}, {dtype.itemsize}")
        leading = code.call("i64", "llvm.smax.i64", f"i64 {leading}", "i64 1")
        return [
            f"ptr {code.at(data(region.buffer), get(ir.as_value(region.offset)))}",
            count(leading),
        ]

    # Fortran's matrices are column-major, so a row-major product is computed as its transpose.
    flipped = _is_row_major(out)
    first, second = (b, a) if flipped else (a, b)
    dims: list[Dim] = [*(out.shape[::-1] if flipped else out.shape), a.shape[1]]
    arguments = [
        *[
            boxed("i8", str(ord("N" if _is_row_major(x) == flipped else "T")))
            for x in (first, second)
        ],
        *[count(get(ir.as_value(dim))) for dim in dims],
        *[number(1), *matrix(first), *matrix(second), number(accumulates), *matrix(out)],
    ]
    code.call("void", symbol, *arguments, "i64 1", "i64 1")
