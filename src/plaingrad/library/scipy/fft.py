"""`scipy.fft`. Permission to overwrite and a number of workers change no result."""

from __future__ import annotations

from functools import partial
from typing import Any

import scipy.fft

from plaingrad import ir, ops
from plaingrad.ir import Value
from plaingrad.library.numpy import fft as fourier
from plaingrad.library.numpy.fft import Plan, Transform
from plaingrad.library.registry import implements, unsupported
from plaingrad.library.values import as_array, cast, known_index
from plaingrad.ops.fourier import INVERSE_TYPES, trigonometric

# The elements that `orthogonalize` weighs by the root of 2: those of the input, and of the output.
ENDS = {
    ("dct", 1): ((0, -1), (0, -1)),
    ("dct", 2): ((), (0,)),
    ("dct", 3): ((0,), ()),
    ("dst", 2): ((), (-1,)),
    ("dst", 3): ((-1,), ()),
}


def _many(
    transform: Transform,
    /,
    x: Any,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
) -> Any:
    x = as_array(x)
    plan = fourier.plan_for(x, s, axes)
    if len(dict(plan)) < len(plan):
        raise ValueError("all axes must be unique")
    return fourier.run(transform, x, plan, norm)


def _two(
    transform: Transform,
    /,
    x: Any,
    s: Any = None,
    axes: Any = (-2, -1),
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
) -> Any:
    return _many(transform, x, s, axes, norm)


def _one(
    transform: Transform,
    /,
    x: Any,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
) -> Any:
    return fourier.along_one(transform, x, n, axis, norm)


for _name, _transform in fourier.TRANSFORMS.items():
    for _suffix, _form in ("", _one), ("2", _two), ("n", _many):
        implements(getattr(scipy.fft, _name + _suffix))(partial(_form, _transform))
for _name in "fftshift", "ifftshift", "fftfreq", "rfftfreq":
    implements(getattr(scipy.fft, _name))(getattr(fourier, _name))


@implements(scipy.fft.next_fast_len)
def next_fast_len(target: Any, real: bool = False) -> Any:
    return scipy.fft.next_fast_len(known_index(target, "next_fast_len of a length"), real)


def _weigh_ends(x: Value, axis: int, ends: tuple[int, ...], weight: float) -> Value:
    for end in ends:
        is_end = ops.equal(ops.positions(x.shape, axis), x.shape[axis] + end if end else 0)
        x = fourier.times(x, ops.where(is_end, ir.const(weight), 1))
    return x


def _real_to_real(
    name: str, type: int, orthogonalize: Any, x: Value, plan: Plan, norm: Any
) -> Value:
    if type not in INVERSE_TYPES:
        raise ValueError("invalid type of transform")
    if orthogonalize is not None and x.dtype.kind == "c":
        raise unsupported("orthogonalize= on complex input, for which SciPy ignores it")
    family, inverse = name[-3:], name.startswith("i")
    type, power = INVERSE_TYPES[type] if inverse else type, fourier.power_of_length(norm, inverse)
    is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
    before, after = ((), ()) if is_orthogonal else ENDS.get((family, type), ((), ()))
    for axis, length in plan:
        x = _weigh_ends(fourier.resized(x, axis, length), axis, before, 0.5**0.5)
        intervals = ir.as_value(x.shape[axis] + (type == 1) * (1 if family == "dst" else -1))
        ops.check(intervals > 0, RuntimeError, "zero-length FFT requested")
        x = _weigh_ends(trigonometric(x, family=family, type=type, axis=axis), axis, after, 2**0.5)
        x = fourier.times(x, ops.power(cast(2 * intervals, ir.FLOAT64), 0.5 - power))
    return x


def _one_real(
    name: str,
    /,
    x: Any,
    type: int = 2,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    orthogonalize: Any = None,
) -> Any:
    return _one(partial(_real_to_real, name, type, orthogonalize), x, n, axis, norm)


def _many_real(
    name: str,
    /,
    x: Any,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    orthogonalize: Any = None,
) -> Any:
    return _many(partial(_real_to_real, name, type, orthogonalize), x, s, axes, norm)


for _name in "dct", "idct", "dst", "idst":
    implements(getattr(scipy.fft, _name))(partial(_one_real, _name))
    implements(getattr(scipy.fft, f"{_name}n"))(partial(_many_real, _name))
