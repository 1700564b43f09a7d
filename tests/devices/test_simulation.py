"""The simulated GPU notices each kind of fault that it is there to find."""

import numpy as np
import pytest
import simulated_cupy
from simulated_cupy.gpu import LOG, Module

from plaingrad.codegen.gpu import ptx

KERNEL = """declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @kernel(ptr noalias %first, ptr %second) nounwind {{
  %own = alloca i32
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr i32, ptr %first, i32 %thread
  %also_mine = getelementptr i32, ptr %second, i32 %thread
  %odd = getelementptr i8, ptr %first, i32 1
  %beyond = getelementptr i32, ptr %mine, i32 1
  {}
  ret void
}}"""
ADD = "%old = atomicrmw add ptr {}, i32 1 monotonic, align 4"


def launch(*lines):
    """Four threads, with one array of four elements for both parameters."""
    array = simulated_cupy.zeros(4, np.int32)
    module = Module(ptx.to_ptx(KERNEL.format("\n  ".join(lines)), 90))
    module.launch("kernel", 1, 4, [np.uint64(array.data.ptr)] * 2)
    return array.get().tolist()


def test_threads_may_share_a_place_atomically_or_to_write_the_same():
    assert launch("store i32 %thread, ptr %mine") == [0, 1, 2, 3]
    assert launch(ADD.format("%first")) == [4, 0, 0, 0]
    assert launch("store i32 7, ptr %first") == [7, 0, 0, 0]


@pytest.mark.parametrize(
    ("fault", "lines"),
    [
        ("race", ["store i32 %thread, ptr %first"]),
        ("race", ["%x = load i32, ptr %first", "store i32 7, ptr %mine"]),
        ("race", ["%x = load i32, ptr %first", ADD.format("%first")]),
        ("noalias", ["store i32 7, ptr %mine", "%x = load i32, ptr %also_mine"]),
        ("not aligned", ["%x = load i32, ptr %odd, align 4"]),
        ("outside its buffer", ["%x = load i32, ptr %beyond"]),
        ("own memory", [ADD.format("%own")]),
    ],
)
def test_a_fault_is_found(fault, lines, monkeypatch):
    monkeypatch.setattr(LOG, "overruns", 0)
    with pytest.raises(AssertionError, match=fault):
        launch(*lines)
