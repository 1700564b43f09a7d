"""An operation as a primitive of JAX, which compiled programs call back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad.bridges.calls import Bridge
from plaingrad.bridges.operations import Derivative, Function, Mode, Operation, spread
from plaingrad.bridges.shapes import STATE_THEM, foreseen
from plaingrad.extras import require
from plaingrad.nests import placed

jax = require("jax", "jax")
ad, batching, mlir = (require(f"jax.interpreters.{x}", "jax") for x in ("ad", "batching", "mlir"))
primitive = require("jax.extend.core", "jax").Primitive("plaingrad")
primitive.multiple_results = True

INEXACT = (np.float32, np.float64, np.complex64, np.complex128)
WIDE = (np.int64, np.uint64, np.float64, np.complex128)
TRACER_ERRORS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.UnexpectedTracerError,
)


class JaxBridge(Bridge):
    def __init__(self, f: Function, mode: Mode, stated: Any) -> None:
        super().__init__(f, mode, stated)
        self.stated = stated

    def is_own(self, thing: Any) -> bool:
        return isinstance(thing, jax.Array | jax.core.Tracer)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call, operands = self.begin(args, kwargs)
        for dtype in [x.dtype for x in operands]:
            if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
                advice = "Pass jax.random.key_data(key), as a seed for np.random.default_rng."
                raise TypeError(f"{self.name} cannot take a random key. {advice}")
            if dtype not in INEXACT and dtype.kind not in "biu":
                advice = "Convert it with .astype(float)."
                raise TypeError(f"{self.name} cannot take an array of {dtype}. {advice}")
        try:
            return call.as_result(primitive.bind(*operands, operation=Operation(call)))
        except TRACER_ERRORS as error:
            raise self._hidden_input() from error

    def stray_result(self, thing: Any) -> Exception:
        is_traced = isinstance(thing, jax.core.Tracer)
        return self._hidden_input() if is_traced else super().stray_result(thing)

    def _hidden_input(self) -> Exception:
        return pg.NotDifferentiableError(
            f"{self.name} uses a traced value that is not among its arguments",
            "Pass that value as an argument.",
        )


def _run_now(*operands: Any, operation: Operation) -> list[Any]:
    results = operation.run([np.asarray(x, jax.typeof(x).dtype) for x in operands])
    if isinstance(operation, Derivative) or _stated(operation) is not None:
        types = _result_types(*map(jax.typeof, operands), operation=operation)
    else:
        types = [_type(x.shape, x.dtype) for x in results]
    return [jax.numpy.asarray(x) for x in _fitted(results, types, operation)]


def _lower(context: Any, *operands: Any, operation: Operation) -> Any:
    """Results of 64 bits travel as words of 32. JAX narrows what a callback returns, unless x64 is
    on in the thread that happens to run it, and `with jax.enable_x64()` holds for only one."""
    types = context.avals_out
    sent = [
        _type((*x.shape, x.dtype.itemsize // 4), np.uint32) if x.dtype in WIDE else x for x in types
    ]

    def callback(*arrays: Any) -> tuple[Any, ...]:
        results = _fitted(operation.run([np.asarray(x) for x in arrays]), types, operation)
        return tuple(x[..., None].view(np.uint32) if x.dtype in WIDE else x for x in results)

    def receive(*results: Any) -> list[Any]:
        return [_from_words(x, wanted.dtype) for x, wanted in zip(results, types, strict=True)]

    # Unlike `pure_callback`, this starts no work of JAX's inside the callback.
    results, *_ = mlir.emit_python_callback(
        context.replace(avals_out=sent),
        *(callback, None, operands, context.avals_in, sent),
        has_side_effect=False,
        returns_token=False,
    )
    return mlir.lower_fun(receive)(context.replace(avals_in=sent, primitive=None), *results)


def _from_words(words: Any, dtype: Any) -> Any:
    if dtype == np.complex128:
        return jax.lax.complex(*[_from_words(x, np.float64) for x in jax.numpy.split(words, 2, -1)])
    return jax.lax.bitcast_convert_type(words, dtype) if dtype in WIDE else words


def _fitted(results: Sequence[Any], types: Sequence[Any], operation: Operation) -> list[Any]:
    """Without x64, this is where 64 bits become 32."""
    fitted = []
    for x, wanted in zip(results, types, strict=True):
        if x.shape != wanted.shape or not np.can_cast(x.dtype, wanted.dtype, "same_kind"):
            raise ValueError(
                f"{operation!r} returns {x.dtype}{list(x.shape)} where JAX expects "
                f"{wanted.dtype}{list(wanted.shape)}. {STATE_THEM}"
            )
        fitted.append(narrow := x.astype(wanted.dtype, copy=False))
        if x.dtype.kind in "iu" and narrow.dtype.kind in "iu" and (narrow != x).any():
            raise OverflowError(f"{operation!r} returns an integer too large for {wanted.dtype}")
    return fitted


def _type(shape: Sequence[int], dtype: Any) -> Any:
    return jax.core.ShapedArray(tuple(shape), jax.dtypes.canonicalize_dtype(dtype))


def _stated(operation: Operation) -> Any:
    assert isinstance(operation.call.bridge, JaxBridge)
    return operation.call.bridge.stated


def _result_types(*types: Any, operation: Operation) -> list[Any]:
    shapes, lengths = [x.shape for x in types], []
    for batch in operation.batches:
        lengths.append(shapes[batch.index(True)][0])
        shapes = [x[1:] if is_set else x for x, is_set in zip(shapes, batch, strict=True)]
    singles = [jax.ShapeDtypeStruct(x, y.dtype) for x, y in zip(shapes, types, strict=True)]
    call, stated = operation.call, _stated(operation)
    if isinstance(operation, Derivative):
        earlier = compress(singles[len(operation.moving) :], operation.moved)
        found = list(compress(singles, operation.moving) if operation.is_reverse else earlier)
    elif stated is None:
        found = foreseen(call, singles)
    else:
        if callable(stated):
            args, kwargs = placed(singles, call.places, call.arguments)
            stated = stated(*args, **kwargs)
        found = call.outline(stated, lambda x: hasattr(x, "shape") and hasattr(x, "dtype"))
    return [_type((*lengths, *x.shape), x.dtype) for x in found]


def _is_inexact(x: Any) -> bool:
    return bool(jax.typeof(x).dtype in INEXACT)


def _jvp(primals: Any, tangents: Any, *, operation: Operation) -> tuple[Any, Any]:
    results = primitive.bind(*primals, operation=operation)
    pairs = zip(primals, tangents, strict=True)
    moving = tuple(_is_inexact(x) and type(tangent) is not ad.Zero for x, tangent in pairs)
    moved = tuple(any(moving) and _is_inexact(x) for x in results)
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results]
    if not any(moved):
        return results, zeros
    operands = *primals, *jax.lax.stop_gradient(results), *compress(tangents, moving)
    forward = Derivative(operation.call, operation, moving, moved, is_reverse=False)
    return results, spread(primitive.bind(*operands, operation=forward), moved, zeros)


def _transpose(cotangents: Any, *operands: Any, operation: Operation) -> list[Any]:
    """The same derivative the other way. JAX's transpose does not conjugate, and ours does."""
    start = operation.first_seed if isinstance(operation, Derivative) else 0
    if not isinstance(operation, Derivative) or any(map(ad.is_undefined_primal, operands[:start])):
        raise NotImplementedError(f"{operation!r} is not known to be linear. Use jax.vjp.")
    given = tuple(type(x) is not ad.Zero for x in cotangents)
    wanted = tuple(map(ad.is_undefined_primal, operands[start:]))
    if not any(given):
        return [None] * len(operands)
    moving, moved = (given, wanted) if operation.is_reverse else (wanted, given)
    transposed = replace(
        operation,
        moving=tuple(map(bool, spread(moving, operation.moving))),
        moved=tuple(map(bool, spread(moved, operation.moved))),
        is_reverse=not operation.is_reverse,
        batches=tuple(x[:start] + (True,) * sum(given) for x in operation.batches),
    )
    seeds = map(jax.numpy.conj, compress(cotangents, given))
    slopes = spread(primitive.bind(*operands[:start], *seeds, operation=transposed), wanted)
    found = [None] * start
    for k, slope in enumerate(slopes, start):
        shared = tuple(axis for axis, batch in enumerate(operation.batches) if not batch[k])
        found.append(slope if slope is None else slope.conj().sum(shared))
    return found


def _batch(operands: Any, axes: Any, *, operation: Operation) -> tuple[Any, list[int]]:
    pairs = zip(operands, axes, strict=True)
    leading = [x if axis is None else jax.numpy.moveaxis(x, axis, 0) for x, axis in pairs]
    mapped = operation.mapped(tuple(axis is not None for axis in axes))
    results = primitive.bind(*leading, operation=mapped)
    return results, [0] * len(results)


primitive.def_impl(_run_now)
primitive.def_abstract_eval(_result_types)
mlir.register_lowering(primitive, _lower, cacheable=False)
ad.primitive_jvps[primitive] = _jvp
ad.primitive_transposes[primitive] = _transpose
batching.primitive_batchers[primitive] = _batch
