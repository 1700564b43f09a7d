"""Runs and differentiates IR without machine code, for functions from arrays to one number."""

import numpy as np

from plaingrad import derive, ir, ops
from plaingrad.eager import interpret
from plaingrad.library.values import value_of
from plaingrad.stage import Call, History, stage
from plaingrad.stage.values.choices import force
from plaingrad.transforms.passes import pipeline
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.checkpointing import linearise
from plaingrad.transforms.passes.derivation import Question


def staged(f, *arrays):
    """The IR of `f`, with a buffer for each array."""

    def finish(staging):
        return [value_of(force(staging.result))], None

    return ir.verify(stage(Call(f, arrays, {}), History(), finish).function)


def run(function, *arrays):
    """Its results, and then the arrays as it leaves them."""
    copies = [array.copy() for array in arrays]
    memories = [ops.Memory(copy.reshape(-1).view(np.uint8)) for copy in copies]
    return [*interpret(function, *memories), *copies]


def whole(buffer, like):
    return ops.Region(buffer, 0, like.shape, like.strides, like.dtype)


def forward_slope(function, way):
    """The derivative along `way` with respect to the first array, by forward mode."""
    paired = derive.jvp(pipeline.simplify(function), [0], [0])

    def body(*buffers):
        return ir.inline(paired, [*buffers, ops.store(ir.const(way)).buffer])[1:]

    return ir.verify(ir.build("slope", [ir.BUFFER] * len(function.body.params), body))


def reverse_slope(function, way):
    """The same by reverse mode. The function must neither write to that array nor swap it."""
    parts = linearise(function, Question([0], [0], level=1), Allowance(None))
    backwards = derive.transpose(parts.linear, parts.residuals)

    def body(*buffers):
        value, *residuals = ir.inline(parts.primal, buffers)
        shadow = ops.alloc(way.nbytes, zeroed=True)
        ir.inline(backwards, [*residuals, shadow, ir.const(1, value.dtype)])
        terms = ops.real(ops.conjugate(ops.read(whole(shadow, way))) * ir.const(way))
        return [ops.sum_over(terms, range(way.ndim))]

    return ir.verify(ir.build("slope", [ir.BUFFER] * len(function.body.params), body))


def difference(f, x, way, *rest, step=1e-6):
    return (f(x + step * way, *rest) - f(x - step * way, *rest)) / (2 * step)
