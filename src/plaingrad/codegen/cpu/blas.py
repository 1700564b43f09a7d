"""Products of large matrices, by the BLAS that NumPy has already loaded, or else by SciPy's."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Callable
from functools import cache

from plaingrad import ir
from plaingrad.codegen.cpu import machine
from plaingrad.codegen.text import Code, literal, scalar_type
from plaingrad.ir import Dim, Value
from plaingrad.ops import Region

PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}


def _from_numpy(name: str) -> int | None:
    """Only builds that say that their integers have 64 bits."""
    library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
    for symbol in f"scipy_{name}_64_", f"{name}_64_":
        if hasattr(library, symbol):
            return ctypes.cast(getattr(library, symbol), ctypes.c_void_p).value
    return None


def _from_scipy(name: str) -> int:
    capsule = importlib.import_module("scipy.linalg.cython_blas").__pyx_capi__[name]
    return machine.capsule_pointer(capsule)


@cache
def _symbol(name: str) -> tuple[str, str]:
    """Its name for the linker, and the type of its integers."""
    address = _from_numpy(name)
    machine.provide(f"plaingrad_{name}", address or _from_scipy(name))
    return f"plaingrad_{name}", "i64" if address else "i32"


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
    symbol, integer = _symbol(f"{PREFIXES[dtype.char]}gemm")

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
