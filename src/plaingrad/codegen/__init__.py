"""From loops on scalars to LLVM IR. `cpu` holds what only a CPU needs."""
