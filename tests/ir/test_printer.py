from textwrap import dedent

import numpy as np

from plaingrad import ir, ops

REAL = ir.ArrayType(ir.FLOAT64)


def test_loops_and_branches_are_shown_with_their_blocks():
    def body(n, x):
        def step(i, y):
            return ir.branch(y < 0, lambda: [ops.exp(y)], lambda: [y * x])

        return ir.repeat(n, [x], step)

    assert ir.show(ir.build("f", [ir.INDEX, REAL], body)) == dedent("""\
        function f(%0: i64, %1: f64):
          %2: i64, %3: f64 = loop(%0, True, %1) as %4: i64, %5: f64:
            %6: bool = less(%5, 0.0)
            %7: f64 = if(%6):
              %8: f64 = exp(%5)
              yield %8
            else:
              %9: f64 = multiply(%5, %1)
              yield %9
            yield True, %7
          return %3""")


def test_shapes_attributes_and_positions_are_shown():
    def body(buffer, n):
        ir.current().position = ir.Position("/somewhere/model.py", "f", 7)
        x = ops.read(ops.Region(buffer, 0, (n, 2), (8, 4), ir.FLOAT32))
        return [ops.sum_over(x, [0]) * ir.const(np.float32([1, 2]))]

    assert ir.show(ir.build("f", [ir.BUFFER, ir.INDEX], body), positions=True) == dedent("""\
        function f(%0: buffer, %1: i64):
          %2: f32[%1, 2] = read(%0, 0, %1, 2, 8, 4)  # model.py:7
          %3: f32[2] = reduce[op=add, axes=(0,)](%2)  # model.py:7
          %4: f32[2] = multiply(%3, f32[2]([1.0, 2.0]))  # model.py:7
          return %4""")
