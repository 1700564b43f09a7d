"""A GPU's memory and its kernels, on the CPU.

A module of PTX is made as for a GPU. What then runs is the LLVM text that it was made from, thread
by thread over the grid, in a scrambled order. New memory holds rubbish, and its addresses mean
nothing to the host. Each load and store goes through `gpu.ll`, which finds what a GPU
would stop at, and what would depend on the order of the threads.
"""

import ctypes
import itertools
import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from plaingrad.codegen.cpu import compiler, machine
from plaingrad.codegen.gpu import ptx

LOG = SimpleNamespace(launches=[], fetched=[], modules=[], overruns=0)
FAULTS = {
    1: "an access is not aligned",
    2: "an access is outside its buffer",
    3: "an atomic access is to the thread's own memory",
    4: "threads race for one place, or a parameter marked noalias does have an alias",
}
OVERRUN = 2
# The fields of an address, above 32 bits of offset.
ALLOCATION, PARAMETER, ON_DEVICE = 2**32, 2**52, 2**62
READ, WRITE, ATOMIC = 1, 2, 4

# For each allocation: where its bytes are, how many, and where their marks are.
_allocations = np.zeros((PARAMETER // ALLOCATION, 3), np.uint64)
_numbers = itertools.cycle(range(1, len(_allocations)))
_texts, _to_ptx = {}, ptx.to_ptx


def _noting(text, capability):
    found = _to_ptx(text, capability)
    _texts[found] = text
    return found


ptx.to_ptx = _noting


class Memory:
    """As with CuPy, one of no bytes is at address 0."""

    def __init__(self, size, device_id):
        self.data, self._marks = np.full(size, 255, np.uint8), np.zeros(size, np.uint64)
        number = next(k for k in _numbers if not _allocations[k, 1]) if size else 0
        self.ptr, self.device_id = number and ON_DEVICE + number * ALLOCATION, device_id
        self._entry = _allocations[number]
        self._entry[:] = self.data.ctypes.data, size, self._marks.ctypes.data

    def __del__(self):
        self._entry[1] = 0


class _Monitor:
    def __init__(self):
        text = Path(__file__).with_suffix(".ll").read_text()
        self.code = machine.MachineCode(compiler.compile_text(text, "full"))
        self.first, self.thread, self.fault, table = (
            ctypes.c_uint64.from_address(self.code.address(name))
            for name in ("first", "thread", "fault", "allocations")
        )
        table.value = _allocations.ctypes.data

    def pointer(self, name):
        return f"inttoptr (i64 {self.code.address(name)} to ptr)"


_monitor = cache(_Monitor)

# Threads go up in steps of a prime, so that no kernel can rely on their order.
_RUNNER = """
define void @run_{name}(ptr %words, i32 %blocks, i32 %size) {{
start:
  store i32 %blocks, ptr @nctaid
  store i32 %size, ptr @ntid
  %product = mul i32 %blocks, %size
  %threads = zext i32 %product to i64
{loads}
  br label %again
again:
  %count = phi i64 [0, %start], [%next, %again]
  %next = add i64 %count, 1
  %far = mul i64 %next, 1000000007
  %wide = urem i64 %far, %threads
  %thread = trunc i64 %wide to i32
  %block = udiv i32 %thread, %size
  %own = urem i32 %thread, %size
  store i32 %block, ptr @ctaid
  store i32 %own, ptr @tid
  %before = atomicrmw add ptr {thread}, i64 1 monotonic
  call void @{name}({arguments}) noinline
  %more = icmp ult i64 %next, %threads
  br i1 %more, label %again, label %end
end:
  ret void
}}"""
_BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}
_ACCESSES = [
    r"%\w+ = load (?:volatile |atomic )?(?P<type>\w+), ptr (?P<pointer>%\w+)",
    r"store (?:volatile )?(?P<stored>(?P<type>\w+) \S+), ptr (?P<pointer>%\w+)",
    r"%\w+ = atomicrmw \w+ ptr (?P<pointer>%\w+), (?P<type>\w+)",
]


def _watched(text):
    monitor, count = _monitor(), itertools.count()

    def watch(access):
        line, stored, size = access[0], access.groupdict().get("stored"), _BYTES[access["type"]]
        align = (re.findall(r"align (\d+)", line) or [size])[0]
        kind = ATOMIC if "monotonic" in line else WRITE if stored else READ
        real, pointer = f"%real{next(count)}", f"ptr {access['pointer']}"
        facts = f"{pointer}, i64 {size}, i64 {align}, i64 {kind}"
        lines = [f"store {stored}, ptr {coming}"] if stored else []
        lines += [f"{real} = call ptr {touch}({facts})", line.replace(pointer, f"ptr {real}")]
        return "\n".join(lines)

    coming, touch = monitor.pointer("coming"), monitor.pointer("touch")
    for pattern in _ACCESSES:
        text = re.sub(rf"(?m)^  {pattern}.*", watch, text)
    return text


def _saturating(text):
    """A float beyond an integer's range gives the nearest end of it, unlike on x86."""
    pattern = r"(fpto[su]i) (float|double) (\S+) to i64"

    def call(cast):
        name = f"llvm.{cast[1]}.sat.i64.f{8 * _BYTES[cast[2]]}"
        declared.add(f"declare i64 @{name}({cast[2]})")
        return f"call i64 @{name}({cast[2]} {cast[3]})"

    declared = set()
    return "\n".join([re.sub(pattern, call, text), *sorted(declared)])


def _for_the_cpu(text):
    """Also gives the parameters of each kernel."""
    runners, signatures, thread = [], {}, _monitor().pointer("thread")
    for name, listed in re.findall(r"define ptx_kernel void @(\w+)\((.*)\)", text):
        signatures[name] = [param.split()[:-1] for param in listed.split(", ")]
        types = [type for type, *_ in signatures[name]]
        loads = "\n".join(
            f"%p{k} = getelementptr i64, ptr %words, i64 {k}\n%a{k} = load {type}, ptr %p{k}"
            for k, type in enumerate(types)
        )
        arguments = ", ".join(f"{type} %a{k}" for k, type in enumerate(types))
        runners.append(_RUNNER.format(name=name, loads=loads, arguments=arguments, thread=thread))
    text = _saturating(_watched(text.replace("ptx_kernel ", "")))
    text = re.sub(r"declare i32 @llvm\.nvvm\..*", "", text)
    text = re.sub(
        r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"load i32, ptr @\1", text
    )
    registers = [f"@{name} = internal global i32 0" for name in ("tid", "ntid", "ctaid", "nctaid")]
    return "\n".join([text, *registers, *runners]), signatures


class Module:
    def __init__(self, assembly):
        assert ".extern" not in assembly, "the driver links no library"
        LOG.modules.append(assembly)
        text, self._signatures = _for_the_cpu(_texts[assembly])
        self._code = machine.MachineCode(compiler.compile_text(text, "none"))

    def launch(self, name, blocks, size, args):
        assert type(blocks) is type(size) is int and 0 < size <= 1024 and 0 < blocks < 2**31
        assert 8 * len(args) <= 4096
        words = []
        for word, (kind, *marks) in zip(args, self._signatures[name], strict=True):
            assert word.itemsize == 8 and (word.dtype == float) == (kind == "double")
            assert kind != "ptr" or not word or word >= ON_DEVICE, "this address is the host's"
            is_marked = "noalias" in marks and word
            words.append(word + (1 + len(words)) * PARAMETER if is_marked else word)
        LOG.launches.append(blocks * size)
        monitor = _monitor()
        monitor.first.value = monitor.thread.value = monitor.thread.value + 1
        runner = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_int)
        run = runner(self._code.address(f"run_{name}"))
        run(b"".join(x.tobytes() for x in words), blocks, size)
        fault, monitor.fault.value = monitor.fault.value, 0
        LOG.overruns += fault == OVERRUN
        assert not fault, f"in {name}, {FAULTS[fault]}"
