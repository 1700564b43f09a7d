"""Runs a function of scalars as machine code, once for each row of some columns."""

import ctypes
import re

import numpy as np

from plaingrad import ir, ops, optimize
from plaingrad.codegen import cpu
from plaingrad.codegen.cpu import compiler
from plaingrad.codegen.cpu.exits import SLOT
from plaingrad.codegen.expand import expand


class Mapped:
    """Every row is computed both in vector lanes and as a scalar, and the two must agree.
    Without `in_lanes` it is only computed as a scalar, as a thread of a GPU computes it."""

    def __init__(self, function, in_lanes=True):
        self.in_lanes = in_lanes
        self.dtypes = [x.dtype for x in (*function.body.params, *function.body.yields)]
        self.inputs = len(function.body.params)

        def body(rows, *buffers):
            def step(i):
                cells = [
                    ops.Region(buffer, i * dtype.itemsize, (), (), dtype)
                    for buffer, dtype in zip(buffers, self.dtypes, strict=True)
                ]
                results = ir.inline(function, list(map(ops.read, cells[: self.inputs])))
                for cell, result in zip(cells[self.inputs :], results, strict=True):
                    ops.write(cell, result)
                return []

            return ir.repeat(rows, [], step) if in_lanes else step(ir.as_value(0))

        loop = ir.build("map", [ir.INDEX, *[ir.BUFFER] * len(self.dtypes)], body)
        kernel = cpu.emit_kernel(ir.verify(optimize.remove_dead_code(expand(loop, True))))
        assert not in_lanes or re.search(r"<\d+ x ", kernel.text)
        self.code = cpu.Linked(compiler.compile_text(kernel.text, kernel.effort), kernel.manifest)
        self.size = kernel.manifest.size
        self.call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self.code.address("kernel"))

    def __call__(self, *columns):
        rows = len(columns[0])
        whole = -(-rows // 64) * 64
        inputs = [np.resize(np.asarray(x, t), whole) for x, t in zip(columns, self.dtypes)]  # noqa: B905
        wide, narrow = ([np.empty(whole, t) for t in self.dtypes[self.inputs :]] for _ in range(2))
        self._run([*inputs, *narrow], range(rows), 1)
        if not self.in_lanes:
            return [x[:rows] for x in narrow]
        self._run([*inputs, *wide], [0], whole)
        for x, y in zip(wide, narrow, strict=True):
            assert_identical(x[:rows], y[:rows])
        return [x[:rows] for x in wide]

    def _run(self, arrays, starts, count):
        slots = np.zeros((self.size // SLOT, SLOT // 8), np.int64)
        slots[0, 0], address = count, slots.ctypes.data
        bases, steps = np.array([(x.ctypes.data, x.itemsize) for x in arrays]).T
        for start in starts:
            slots[1 : 1 + len(arrays), 0] = bases + start * steps
            assert self.call(address) == 0


def assert_identical(got, expected):
    """The sign of a zero counts, and that of a NaN does not."""
    for part in (np.real, np.imag) if got.dtype.kind == "c" else (np.real,):
        np.testing.assert_array_equal(part(got), part(expected), strict=True)
        zeros = part(got) == 0
        np.testing.assert_array_equal(
            np.signbit(part(got))[zeros], np.signbit(part(expected))[zeros]
        )
