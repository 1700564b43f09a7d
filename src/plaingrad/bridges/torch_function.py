"""An operation as an autograd function of PyTorch."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad.bridges.calls import Bridge
from plaingrad.bridges.operations import Derivative, Function, Mask, Operation, spread
from plaingrad.extras import require
from plaingrad.nests import search
from plaingrad.user_code import user_position

torch = require("torch", "torch")
functorch = torch._C._functorch

INEXACT = (torch.float32, torch.float64, torch.complex64, torch.complex128)
# Uses of a tensor that say nothing of its values, or that cut them off on purpose.
HARMLESS = {"detach", "data", "shape", "size", "ndim", "dim", "numel", "__len__", "dtype", "device"}


class TorchBridge(Bridge):
    def is_own(self, thing: Any) -> bool:
        return isinstance(thing, torch.Tensor)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._call)(args, kwargs)
        return self._call(args, kwargs)

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call, tensors = self.begin(args, kwargs)
        for tensor in tensors:
            if _is_inexact(tensor) and tensor.dtype not in INEXACT:
                raise TypeError(
                    f"{self.name} cannot take a tensor of {tensor.dtype}. Convert it with .float()."
                )
        return call.as_result(_apply(Operation(call), tensors))


@dataclass
class _Run:
    """Carries the pullback from `forward` to `setup_context`."""

    operation: Operation
    is_recorded: bool
    pullback: Function | None = None


def _apply(operation: Operation, tensors: Sequence[Any]) -> Any:
    if any(map(functorch.is_legacy_batchedtensor, tensors)):
        return _apply_to_batched_gradients(operation, tensors)
    return NumPyFunction.apply(_Run(operation, torch.is_grad_enabled()), *tensors)


def _apply_to_batched_gradients(operation: Operation, tensors: Sequence[Any]) -> Any:
    """`is_grads_batched` and `vectorize=True` use an older vmap, which asks for no rule."""
    batch = tuple(map(functorch.is_legacy_batchedtensor, tensors))
    level = torch._C._vmapmode_decrement_nesting() + 1
    try:
        plain = [torch._remove_batch_dim(x, level, 1, 0) for x in compress(tensors, batch)]
        results = _apply(operation.mapped(batch), spread(plain, batch, tensors))
    finally:
        torch._C._vmapmode_increment_nesting()
    return [torch._add_batch_dim(x, 0, level) for x in results]


class NumPyFunction(torch.autograd.Function):  # type: ignore[misc, name-defined]
    @staticmethod
    def forward(run: _Run, *tensors: Any) -> tuple[Any, ...]:
        if run.is_recorded and not isinstance(run.operation, Derivative):
            run.operation = replace(run.operation, taped=tuple(x.requires_grad for x in tensors))
        arrays = [x.numpy(force=True) for x in tensors]
        with _NoHiddenInputs(run):
            results, run.pullback = run.operation.run_and_keep(arrays)
        device = tensors[0].device if tensors else "cpu"
        return tuple(_tensor(x).to(device) for x in results)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        run, *tensors = inputs
        ctx.operation, ctx.count = run.operation, len(tensors)
        ctx.devices = [x.device for x in tensors]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*[x for x in results if not _is_inexact(x)])
        # The pullback hangs on a saved tensor, so it is freed when PyTorch frees those.
        holder = torch.empty(0)
        holder.pullback, ctx.pullback = run.pullback, run.pullback and weakref.ref(run.pullback)
        ctx.save_for_backward(*tensors, *results, holder)
        ctx.save_for_forward(*tensors, *results, holder)

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        moving, moved = tuple(ctx.needs_input_grad[1:]), _given(seeds)
        pullback = ctx.pullback and ctx.pullback()
        if not any(moved):
            return (None,) * (1 + len(moving))
        if pullback and moving == ctx.operation.taped and all(map(_is_final, seeds)):
            found = pullback([x if x is None else x.numpy(force=True) for x in seeds])
            pairs = zip(found, compress(ctx.devices, moving), strict=True)
            slopes = [_tensor(x).to(device) for x, device in pairs]
        else:
            slopes = _derive(ctx, moving, moved, seeds, is_reverse=True)
        return None, *spread(slopes, moving)

    @staticmethod
    def jvp(ctx: Any, _: None, *seeds: Any) -> tuple[Any, ...]:
        saved = ctx.saved_tensors
        moving = tuple(y is not None and _is_inexact(x) for x, y in zip(saved, seeds, strict=False))
        moved = tuple(map(_is_inexact, saved[ctx.count : -1]))
        slopes = _derive(ctx, moving, moved, seeds, is_reverse=False) if any(moved) else ()
        return tuple(spread(slopes, moved))

    @staticmethod
    def vmap(_: Any, axes: Sequence[int | None], run: _Run, *tensors: Any) -> tuple[Any, int]:
        pairs = zip(tensors, axes[1:], strict=True)
        leading = [x if axis is None else x.movedim(axis, 0) for x, axis in pairs]
        return _apply(run.operation.mapped(_given(axes[1:])), leading), 0


def _derive(ctx: Any, moving: Mask, moved: Mask, seeds: Sequence[Any], is_reverse: bool) -> Any:
    saved, parent = ctx.saved_tensors, ctx.operation
    results = [x.detach() for x in saved[ctx.count : -1]]
    operands = [*saved[: ctx.count], *results, *compress(seeds, moved if is_reverse else moving)]
    return _apply(Derivative(parent.call, parent, moving, moved, is_reverse), operands)


def _given(things: Sequence[Any]) -> Mask:
    return tuple(x is not None for x in things)


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _is_transformed(tensor: Any) -> bool:
    """Whether it carries more than its values: a batch, a tangent or a level of torch.func."""
    if functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(tensor):
        return True
    with torch.autograd.forward_ad._set_fwd_grad_enabled(True):
        return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def _is_final(seed: Any) -> bool:
    """Whether nothing will differentiate or map the way back, so that the kept pullback will do."""
    is_watched = torch.is_grad_enabled() or torch.autograd.forward_ad._current_level >= 0
    return not is_watched and (seed is None or not _is_transformed(seed))


def _tensor(result: Any) -> Any:
    array = np.asarray(result)
    is_fit = array.flags.writeable and (array.flags.c_contiguous or array.flags.f_contiguous)
    return torch.from_numpy(
        array if is_fit and min(array.strides, default=0) >= 0 else array.copy()
    )


class _NoHiddenInputs(torch.overrides.TorchFunctionMode):  # type: ignore[misc, name-defined]
    """Inside `forward`, PyTorch lets any tensor give up its values, and its gradient is lost."""

    def __init__(self, run: _Run) -> None:
        super().__init__()
        self._run = run

    def __torch_function__(self, use: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = use.__self__.__name__ if use.__name__ == "__get__" else use.__name__
        tensors = search((args, kwargs), torch.is_tensor)[1] if name not in HARMLESS else ()
        if any((x.requires_grad and self._run.is_recorded) or _is_transformed(x) for x in tensors):
            raise pg.NotDifferentiableError(
                f"{self._run.operation!r} uses a tensor that is not among its arguments, so the "
                "gradient for that tensor would be lost",
                "Pass the tensor as an argument. If it is a constant, use its .detach().numpy().",
                user_position(skipping="torch"),
            )
        return use(*args, **(kwargs or {}))
