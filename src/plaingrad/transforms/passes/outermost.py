"""The outermost gradient, whose variables are the caller's own arrays."""

from __future__ import annotations

from plaingrad import derive, ir, ops
from plaingrad.interface import Source
from plaingrad.ir import Function, Rewriter
from plaingrad.library.tracers import Array
from plaingrad.stage import Staged
from plaingrad.transforms.dispatch.results import parts_of_array
from plaingrad.transforms.passes import pipeline
from plaingrad.transforms.passes.allowance import Allowance
from plaingrad.transforms.passes.checkpointing import linearise
from plaingrad.transforms.passes.derivation import Question
from plaingrad.transforms.passes.isolation import copy_region, isolate, translated
from plaingrad.transforms.passes.resolving import resolve


def with_gradient(staged: Staged, allowance: Allowance) -> Function:
    """The function, which yields the gradient of its first result after its own results."""
    variables, params = staged.outside.variables, staged.function.body.params
    places = {param: k for k, param in enumerate(params)}
    inputs = [x.region.buffer if isinstance(x, Array) else x.value for x in variables.values()]
    value = staged.function.body.yields[0]
    outputs = [0] if ir.is_inexact(value.dtype) else []
    question = Question([places[x] for x in inputs], outputs, level=1)
    resolved = resolve(staged.function, allowance, inputs)[0]
    parts = linearise(isolate(resolved, staged), question, allowance)
    backwards = derive.transpose(parts.linear, parts.residuals)
    with ir.building(staged.function.name) as function:
        outer = Rewriter()
        outer.start(staged.function.body, function.body)
        shadows = _prepare_arrays(staged, outer)
        found = ir.inline(parts.primal, outer.each(params))
        count = len(found) - parts.residuals
        seeds = [ir.const(1, value.dtype)] * len(outputs)
        buffers = [shadows[source].buffer for source in variables if source in shadows]
        slopes = iter(ir.inline(backwards, [*found[count:], *buffers, *seeds]))
        yields = found[:count]
        for source in variables:
            yields += parts_of_array(shadows[source]) if source in shadows else [next(slopes)]
        function.body.yields = tuple(yields)
    return pipeline.finish(function)


def _prepare_arrays(staged: Staged, outer: Rewriter) -> dict[Source, ops.Region]:
    """Make the dense copies that some variables need, and give the shadow of each."""
    shadows = {}
    for array in staged.outside.arrays.imported:
        if array.is_variable:
            seen = translated(array.seen.region, outer)
            size = ops.packed(seen.shape, seen.dtype.itemsize)[1]
            if array.seen.region != array.actual:
                outer.new[array.seen.region.buffer] = dense = ops.alloc(size)
                copy_region(translated(array.actual, outer), seen._replace(buffer=dense))
            shadows[array.input.source] = seen._replace(buffer=ops.alloc(size, zeroed=True))
    return shadows
