"""Links object code into this process. No address is part of the code, so it suits any process."""

from __future__ import annotations

import ctypes
import re
import sys
import weakref
from functools import cache
from pathlib import Path
from typing import Any

from plaingrad.codegen.cpu.compiler import LOCK, Effort, llvm, new_target, object_code


def provide(name: str, address: int) -> None:
    with LOCK:
        llvm().add_symbol(name, address)


def capsule_pointer(capsule: object) -> int:
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule)))


def python_function(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def _dispose(engine: Any) -> None:
    with LOCK:
        engine.close()


class MachineCode:
    """The code lives as long as this object."""

    def __init__(self, code: bytes) -> None:
        with LOCK:
            # An engine cannot be made without a module, though it is to compile none.
            nothing = llvm().parse_assembly("")
            self._engine = llvm().create_mcjit_compiler(nothing, new_target("none"))
            weakref.finalize(self, _dispose, self._engine).atexit = False
            self._engine.remove_module(nothing)
            nothing.close()
            with llvm().ObjectFileRef.from_data(code) as file:
                self._engine.add_object_file(file)
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        with LOCK:
            return int(self._engine.get_global_value_address(name))


@cache
def load_runtime() -> MachineCode:
    # Only Linux takes advice to use huge pages. Elsewhere the call goes to a harmless function.
    advise = (
        ctypes.CDLL(None).madvise if sys.platform == "linux" else ctypes.pythonapi.Py_IsInitialized
    )
    provide("plaingrad_advise", ctypes.cast(advise, ctypes.c_void_p).value or 0)
    return load_part(Path(__file__).with_name("runtime.ll"))


def load_part(file: Path, effort: Effort = "none") -> MachineCode:
    """Links a part of the runtime for good, and lets kernels call its functions."""
    text = file.read_text(encoding="utf-8")
    for name in re.findall(r"declare [^@]*@(_?Py\w+)", text):
        provide(name, python_function(name))
    runtime = MachineCode(object_code(text, effort))
    # Arrays that it frees may outlive every Python object of ours, even at exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
    for name in re.findall(r"define [^@]*@(plaingrad_\w+)", text):
        provide(name, runtime.address(name))
    return runtime
