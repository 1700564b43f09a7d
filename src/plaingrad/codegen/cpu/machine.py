"""From LLVM IR to machine code in this process."""

from __future__ import annotations

import ctypes
import re
import threading
import weakref
from functools import cache
from importlib import resources
from typing import Any, Literal

# LLVM's full pipeline costs twice as much as its light one, and gains only in long loops.
Effort = Literal["none", "light", "full"]

_lock = threading.RLock()


@cache
def _llvm() -> Any:
    # Loading LLVM takes longer than importing all of plaingrad, so it waits until it is needed.
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def _features() -> Any:
    return _llvm().get_host_cpu_features()


@cache
def _host() -> tuple[Any, str, str]:
    llvm = _llvm()
    kind = llvm.Target.from_triple(llvm.get_process_triple())
    return kind, llvm.get_host_cpu_name(), _features().flatten()


def vector_bytes() -> int:
    return 32 if _features().get("avx2") else 16


def provide(name: str, address: int) -> None:
    _llvm().add_symbol(name, address)


def capsule_pointer(capsule: object) -> int:
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule)))


def python_function(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def _dispose(engine: Any, context: Any) -> None:
    """In this order, which the garbage collector would not keep."""
    engine.close()
    context.close()


def _optimise(module: Any, target: Any, effort: Effort) -> None:
    llvm = _llvm()
    options = llvm.create_pipeline_tuning_options(speed_level=2 if effort == "full" else 1)
    # We choose our own vectors, and unrolling would cost more to compile than it gains.
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_interleaving = options.loop_unrolling = False
    builder = llvm.create_pass_builder(target, options)
    if effort == "full":
        builder.getModulePassManager().run(module, builder)
        return
    inliner = llvm.create_new_module_pass_manager()
    inliner.add_always_inliner_pass()
    inliner.run(module, builder)
    for function in module.functions:
        if not function.is_declaration:
            builder.getFunctionPassManager().run(function, builder)


class MachineCode:
    """The code lives as long as this object."""

    def __init__(self, text: str, effort: Effort) -> None:
        llvm = _llvm()
        with _lock:
            kind, cpu, features = _host()
            level = 0 if effort == "none" else 2
            target = kind.create_target_machine(cpu, features, opt=level, jit=True)
            context = llvm.create_context()
            module = llvm.parse_assembly(text, context)
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            if effort != "none":
                _optimise(module, target, effort)
            self._engine = llvm.create_mcjit_compiler(module, target)
            self._engine.finalize_object()
        weakref.finalize(self, _dispose, self._engine, context).atexit = False

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))


@cache
def load_runtime() -> MachineCode:
    text = resources.files(__package__).joinpath("runtime.ll").read_text(encoding="utf-8")
    for name in re.findall(r"declare [^@]*@(_?Py\w+)", text):
        provide(name, python_function(name))
    runtime = MachineCode(text, "none")
    for name in re.findall(r"define [^@]*@(plaingrad_\w+)", text):
        provide(name, runtime.address(name))
    # Arrays that it frees may outlive every Python object of ours, even at exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
    return runtime
