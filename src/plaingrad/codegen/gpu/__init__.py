"""Kernels for a GPU, as LLVM IR and as PTX."""
