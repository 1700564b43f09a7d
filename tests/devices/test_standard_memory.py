"""A buffer on a device is held against the host's bytes, over random accesses."""

import numpy as np
import pytest
from devices.on_strict import PLACE, bring
from numpy.testing import assert_array_equal

from plaingrad import ops
from plaingrad.devices.standard.arrays import Arrays
from plaingrad.devices.standard.buffers import Buffer
from plaingrad.devices.standard.layouts import Layout

REAL, COMPLEX = np.dtype(float), np.dtype(complex)


def random_view(rng, memory):
    whole = memory.data[: memory.size].view(COMPLEX if rng.random() < 0.2 else REAL)
    shape = rng.integers(1, 5, rng.integers(0, 4))
    if rng.random() < 0.25 or shape.prod() > whole.size:
        return whole if rng.random() < 0.5 else whole.reshape(2, -1).T
    start = rng.choice([0, whole.size - shape.prod(), rng.integers(whole.size - shape.prod() + 1)])
    view = whole[start : start + shape.prod()].reshape(shape)
    cuts = [slice(rng.choice([None, 1]), None, rng.choice([1, 1, 2, -1, -2])) for _ in shape]
    return view[(*cuts, ...)].transpose(rng.permutation(len(shape)))


def random_access(rng, memory):
    view = random_view(rng, memory)
    op = rng.choice([ops.READ, ops.WRITE, ops.ACCUMULATE, ops.DRAIN])
    offset = view.ctypes.data - memory.data.ctypes.data
    shape, strides = view.shape, view.strides
    if op in (ops.READ, ops.ACCUMULATE) and rng.random() < 0.3 and view.size and view.ndim:
        if rng.random() < 0.5:
            shape, strides = (*shape, 2), (*strides, 0)
        elif shape[0] > 1:  # windows that overlap
            shape, strides = (shape[0] - 1, *shape[1:], 2), (*strides, strides[0])
    elif view.ndim and view.size and rng.random() < 0.3:
        offset = offset + strides[0] * rng.integers(shape[0], size=5)
        shape, strides = shape[1:], strides[1:]
    return op, Layout(offset, shape, strides, view.dtype)


@pytest.mark.parametrize("is_mutable", [True, False])
def test_random_accesses(is_mutable):
    xp = Arrays(PLACE.library, PLACE.device, frozenset(["float64", "complex128", "int64"]))
    xp.is_mutable = is_mutable
    rng = np.random.default_rng(is_mutable)
    for _ in range(40):
        memory, buffer, seen = ops.ALLOC.evaluate(384, zeroed=True), Buffer(xp, 384), []
        for _ in range(12):
            if rng.random() < 0.1:
                more = rng.choice([-32, 64])
                assert buffer.extend(int(more)) == ops.EXTEND.evaluate(memory, more, zeroed=True)
            op, layout = random_access(rng, memory)
            shape = np.shape(layout.offset) + layout.shape
            value = rng.integers(9, size=shape) * layout.dtype.type(
                1j if layout.dtype == COMPLEX else 1
            )
            operands = memory, np.asarray(layout.offset), *layout.shape, *layout.strides
            expected = op.evaluate(*operands, *[value] * (not op.gives), dtype=layout.dtype)
            layout = layout._replace(offset=xp.sent(layout.offset))
            if op.gives:
                seen.append(
                    (buffer.read(layout) if op is ops.READ else buffer.drain(layout), expected)
                )
            else:
                sent = xp.sent(value) if shape or rng.random() < 0.5 else value
                buffer.store(layout, sent, adds=op is ops.ACCUMULATE)
                seen.append((sent, value))
        everything = Layout(0, (buffer.size // 8,), (8,), REAL)
        seen.append((buffer.read(everything), memory.data[: memory.size].view(REAL)))
        # Only now, so that a later write which changed an earlier value would show.
        for found, expected in seen:
            assert_array_equal(bring(found), expected, strict=True)
