"""Plain NumPy functions inside PyTorch and JAX, and over the blocks of Dask arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plaingrad.bridges.operations import Mode
from plaingrad.extras import require

__all__ = ["over_partitions", "to_jax", "to_torch"]


def to_torch(f: Callable[..., Any], *, mode: Mode = "auto") -> Callable[..., Any]:
    """`f`, a NumPy function, as a differentiable operation of PyTorch.

    Tensors anywhere in the arguments reach `f` as arrays of its own, and all else as it is. Each
    number and array in the result comes back as a tensor, with the dtype that NumPy gave it. Both
    modes work, to any order, and so does `torch.func`. `mode` is that of `plaingrad.grad`.
    """
    from plaingrad.bridges.torch_function import TorchBridge

    return TorchBridge(f, mode)


def to_jax(
    f: Callable[..., Any], *, result_shape_dtypes: Any = None, mode: Mode = "auto"
) -> Callable[..., Any]:
    """`f`, a NumPy function, as a differentiable operation of JAX, which `jit` and `vmap` take.

    JAX's arrays anywhere in the arguments reach `f` as NumPy arrays of its own, and all else as it
    is. Each number and array in the result comes back as an array of JAX. A derivative runs `f`
    again, so `f` must draw random numbers only from a seed among its arguments.

    Under `jax.jit`, the shapes of the result are found by compiling `f`. Where that cannot show
    them, state them in `result_shape_dtypes`: a nest like the result, of `jax.ShapeDtypeStruct`, or
    a function that gives one from the arguments of `f`, with such structs for JAX's arrays.
    `mode` is that of `plaingrad.grad`.
    """
    from plaingrad.bridges.jax_primitive import JaxBridge

    return JaxBridge(f, mode, result_shape_dtypes)


def over_partitions(
    loss: Callable[..., Any], *data: Any, persist: bool = True, mode: Mode = "auto"
) -> Callable[[Any], tuple[Any, Any]]:
    """A function from parameters to the value and gradient of `loss(parameters, *block)`, summed
    over the blocks of rows of the Dask arrays `data`. `plaingrad.minimize` takes it as it is.

    It runs on Dask's current scheduler. On a cluster, the first call leaves the data with the
    workers, who spill to disk what their memory cannot hold. With `persist=False`, each call reads
    or computes the blocks anew. `mode` is that of `plaingrad.grad`.
    """
    require("dask", "dask")
    from plaingrad.bridges.partitions import PartitionedLoss

    return PartitionedLoss(loss, data, persist, mode)
