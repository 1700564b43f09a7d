"""Machine code for this process's CPU, and the entry point that Python calls."""

from plaingrad.codegen.cpu.entry import make_entry
from plaingrad.codegen.cpu.kernel import Kernel, emit_kernel

__all__ = ["Kernel", "emit_kernel", "make_entry"]
