"""From LLVM IR to object code for this process's CPU."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, Literal

from plaingrad.codegen.cpu import disk
from plaingrad.codegen.cpu.stacks import in_helper_thread

# LLVM's full pipeline costs twice as much as its light one, and gains only in long loops. A GPU
# needs loops unrolled too, to have several loads under way.
Effort = Literal["none", "light", "full", "unrolled"]
# LLVM cannot be interrupted, so a text of this length is compiled while this thread only waits.
LONG_TEXT = 50_000

# Every use of LLVM holds it. So does a fork, or the child would find LLVM in the midst of its work.
LOCK = threading.RLock()


def hold_during_forks(lock: threading.RLock) -> None:
    if hasattr(os, "register_at_fork"):
        release: Callable[[], None] = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)


hold_during_forks(LOCK)


@cache
def llvm() -> Any:
    # Loading LLVM takes longer than importing all of plaingrad, so it waits until it is needed.
    with LOCK:
        from llvmlite import binding

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    return binding


@cache
def _host() -> tuple[str, str, str]:
    with LOCK:
        features = llvm().get_host_cpu_features().flatten().split(",")
        if "+avx512f" in features and llvm().llvm_version_info < (22,):
            # There it aborts the process on a vector of more than 32 bytes and fewer than 64.
            features.remove("+avx512f")
            features.append("-avx512f")  # last, so that all that builds on it goes too
        return llvm().get_process_triple(), llvm().get_host_cpu_name(), ",".join(features)


def vector_bytes() -> int:
    return 32 if "+avx2" in _host()[2].split(",") else 16


def panel_bytes() -> int:
    """The width of our own tiles for a product. Elsewhere, BLAS may know units that we do not."""
    features = _host()[2].split(",")
    return (
        0
        if "+fma" not in features or "+avx2" not in features
        else 128
        if "+avx512f" in features
        else 64
    )


def identity() -> str:
    """Whatever, apart from the text, decides the object code."""
    import llvmlite

    return repr((llvmlite.__version__, llvm().llvm_version_info, *_host()))


def new_target(effort: Effort) -> Any:
    triple, cpu, features = _host()
    level = 0 if effort == "none" else 2
    kind = llvm().Target.from_triple(triple)
    return kind.create_target_machine(cpu, features, opt=level, jit=True)


def object_code(text: str, effort: Effort) -> bytes:
    """From the disk cache, if it is there."""
    if not disk.is_on():
        return compile_text(text, effort)
    key = disk.key_of("text", identity(), effort, text)
    if (code := disk.read(key)) is None:
        disk.write(key, code := compile_text(text, effort))
    return code


def compile_text(text: str, effort: Effort) -> bytes:
    if len(text) > LONG_TEXT and threading.current_thread() is threading.main_thread():
        return in_helper_thread(lambda: _compile(text, effort))
    return _compile(text, effort)


def _compile(text: str, effort: Effort) -> bytes:
    with optimised(text, lambda: new_target(effort), effort) as (target, module):
        return bytes(target.emit_object(module))


@contextmanager
def optimised(
    text: str, make_target: Callable[[], Any], effort: Effort
) -> Iterator[tuple[Any, Any]]:
    """The target and the module."""
    with LOCK, ExitStack() as owner:
        target = owner.enter_context(make_target())
        context = owner.enter_context(llvm().create_context())
        module = owner.enter_context(llvm().parse_assembly(text, context))
        module.triple, module.data_layout = target.triple, str(target.target_data)
        module.verify()
        if effort != "none":
            _optimise(module, target, effort)
        yield target, module


def _optimise(module: Any, target: Any, effort: Effort) -> None:
    options = llvm().create_pipeline_tuning_options(speed_level=1 if effort == "light" else 2)
    # We choose our own vectors, and unrolling would cost more to compile than it gains.
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_interleaving, options.loop_unrolling = False, effort == "unrolled"
    with options, llvm().create_pass_builder(target, options) as builder:
        if effort != "light":
            _run_once(builder.getModulePassManager(), module, builder)
            return
        inliner = llvm().create_new_module_pass_manager()
        inliner.add_always_inliner_pass()
        _run_once(inliner, module, builder)
        for function in module.functions:
            if not function.is_declaration:
                _run_once(builder.getFunctionPassManager(), function, builder)


def _run_once(passes: Any, code: Any, builder: Any) -> None:
    passes.run(code, builder)
    # Closing it would free nothing, since llvmlite looks for this method in the wrong class.
    llvm().NewPassManager._dispose(passes)
    passes.detach()
