"""From LLVM IR to PTX, which the driver compiles for the GPU at hand. No toolkit is needed."""

from __future__ import annotations

from functools import cache
from typing import Any

from plaingrad.codegen.cpu import compiler, disk

TRIPLE = "nvptx64-nvidia-cuda"
ARCHITECTURES = 60, 70, 75, 80, 90  # the first is the oldest that can add float64 atomically


@cache
def _target() -> Any:
    with compiler.LOCK:
        compiler.llvm().initialize_all_targets()
        compiler.llvm().initialize_all_asmprinters()
        return compiler.llvm().Target.from_triple(TRIPLE)


def to_ptx(text: str, capability: int) -> str:
    """`capability` is such as 86 for 8.6. From the disk cache, if it is there."""
    known = max((x for x in ARCHITECTURES if x <= capability), default=ARCHITECTURES[0])
    key = disk.key_of("ptx", compiler.identity(), str(known), text)
    if (found := disk.read(key) if disk.is_on() else None) is None:
        with compiler.optimised(
            text, lambda: _target().create_target_machine(f"sm_{known}"), "unrolled"
        ) as (target, module):
            found = target.emit_assembly(module).encode()
        if disk.is_on():
            disk.write(key, found)
    return found.decode()
