"""Finds the routines of NumPy and SciPy that kernels call: `blas.name` and `scipy.module.name`."""

from __future__ import annotations

import ctypes
import importlib
import re
from functools import cache

from plaingrad.codegen.cpu import machine
from plaingrad.codegen.text import Module
from plaingrad.errors import CannotCompileError


def declared_in(module: Module) -> list[str]:
    return [text for name, text in module.parts.items() if name.startswith(("blas.", "scipy."))]


@cache
def provide(declaration: str) -> None:
    symbol, _, parameters = declaration.partition("@")[2].partition("(")
    module, _, name = symbol.rpartition(".")
    if module != "blas":
        address = _from_cython(module, name, parameters.count("double"))
    elif blas_integer() == "i64":
        address = _from_numpy(name)
    else:
        capsule = importlib.import_module("scipy.linalg.cython_blas").__pyx_capi__[name]
        address = machine.capsule_pointer(capsule)
    machine.provide(symbol, address)


@cache
def blas_integer() -> str:
    """NumPy's BLAS is loaded already, but serves only if it says that its integers have 64 bits."""
    return "i64" if all(_from_numpy(f"{prefix}gemm") for prefix in "sdcz") else "i32"


def _from_numpy(name: str) -> int:
    library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
    for symbol in f"scipy_{name}_64_", f"{name}_64_":
        if hasattr(library, symbol):
            return ctypes.cast(getattr(library, symbol), ctypes.c_void_p).value or 0
    return 0


def _from_cython(module: str, name: str, arity: int) -> int:
    """Its version for doubles."""
    # The versions of a fused function are numbered in no fixed order: only signatures tell.
    signature = f'"double ({"double, " * arity}int __pyx_skip_dispatch)"'
    for key, capsule in importlib.import_module(module).__pyx_capi__.items():
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", key) and signature in repr(capsule):
            return machine.capsule_pointer(capsule)
    raise CannotCompileError(f"this version of {module} has no {name} that compiled code can call")
