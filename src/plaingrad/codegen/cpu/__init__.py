"""Machine code for this process's CPU, and the entry point that Python calls."""

from plaingrad.codegen.cpu.entry import make_entry, make_matcher
from plaingrad.codegen.cpu.kernel import Kernel, emit_kernel
from plaingrad.codegen.cpu.manifest import Linked

__all__ = ["Kernel", "Linked", "emit_kernel", "make_entry", "make_matcher"]
