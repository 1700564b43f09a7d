"""Stands in for CuPy and a GPU: the same calls, and the same kernels, on the CPU.

A module of PTX is made as for a GPU. What then runs is the LLVM text that it was made from, thread
by thread over the grid, in a scrambled order. NumPy cannot read these arrays, new memory holds
rubbish, and `LOG` notes every launch and every copy to the host.
"""

import ctypes
import itertools
import operator
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from plaingrad.codegen.cpu import compiler, machine
from plaingrad.codegen.gpu import ptx

TOTAL_BYTES = 2**31
FENCE = 64  # bytes on each side of an allocation, which must stay as they are
LOG = SimpleNamespace(launches=[], fetched=[], modules=[], overruns=0)
_texts, _to_ptx = {}, ptx.to_ptx


def _noting(text, capability):
    found = _to_ptx(text, capability)
    _texts[found] = text
    return found


ptx.to_ptx = _noting


class _Memory:
    def __init__(self, size):
        if size > TOTAL_BYTES:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self.whole = np.full(size + 2 * FENCE, 255, np.uint8)
        self.data, self.ptr = self.whole[FENCE : FENCE + size], self.whole.ctypes.data + FENCE

    def __del__(self):
        if hasattr(self, "whole"):
            LOG.overruns += min(self.whole[:FENCE].min(), self.whole[-FENCE:].min()) != 255


class OutOfMemoryError(MemoryError):
    pass


class MemoryPointer:
    def __init__(self, mem, offset):
        assert type(offset) is int
        self.mem, self.offset, self.ptr = mem, offset, mem.ptr + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.offset + offset)

    def copy_from_device_async(self, source, size):
        self.mem.data[self.offset :][:size] = source.mem.data[source.offset :][:size]


class Device:
    compute_capability, mem_info = "90", (TOTAL_BYTES, TOTAL_BYTES)

    def __init__(self, device=0):
        self.id = device

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


cuda = SimpleNamespace(
    Device=Device, MemoryPointer=MemoryPointer, alloc=lambda size: MemoryPointer(_Memory(size), 0)
)


class ndarray:
    __array_ufunc__, __cuda_array_interface__, __hash__ = None, None, None
    device = Device()

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        memptr = memptr or cuda.alloc(int(np.prod(shape)) * np.dtype(dtype).itemsize)
        self._memory = memptr.mem
        self._array = np.ndarray(shape, dtype, memptr.mem.data, memptr.offset, strides)

    shape, strides, dtype, ndim, size = (
        property(operator.attrgetter(f"_array.{name}"))
        for name in ("shape", "strides", "dtype", "ndim", "size")
    )

    @property
    def data(self):
        return MemoryPointer(self._memory, self._array.ctypes.data - self._memory.ptr)

    def get(self, order="C"):
        LOG.fetched.append((self.shape, self.dtype))
        return self._array.copy(order)

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self._array[...] = array

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        if name.startswith("_") or name in ("item", "tolist", "tobytes"):
            raise AttributeError(name)
        found = getattr(self._array, name)
        return _forwarded(found, self) if callable(found) else _wrapped(found, [self])


def _plain(thing):
    assert not isinstance(thing, np.ndarray), "CuPy takes no array of NumPy's here"
    if isinstance(thing, list | tuple):
        return type(thing)(map(_plain, thing))
    return thing._array if isinstance(thing, ndarray) else thing


def _wrapped(thing, sources):
    if isinstance(thing, tuple | list):
        return tuple(_wrapped(part, sources) for part in thing)
    if not isinstance(thing, np.ndarray | np.generic):
        return thing
    for source in sources:
        if isinstance(source, ndarray) and np.may_share_memory(thing, source._memory.data):
            start = MemoryPointer(source._memory, thing.ctypes.data - source._memory.ptr)
            return ndarray(thing.shape, thing.dtype, start, thing.strides)
    return asarray(thing)


def _forwarded(function, *owner):
    def call(*args, **kwargs):
        found = function(*_plain(args), **{name: _plain(x) for name, x in kwargs.items()})
        return _wrapped(found, [*owner, *args])

    return call


for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "matmul",
]:
    for _way in "", "r":
        setattr(
            ndarray, f"__{_way}{_name}__", _forwarded(getattr(np.ndarray, f"__{_way}{_name}__"))
        )
for _name in [
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "neg",
    "abs",
    "invert",
    "getitem",
    "setitem",
    "len",
]:
    setattr(ndarray, f"__{_name}__", _forwarded(getattr(np.ndarray, f"__{_name}__")))
for _kind in bool, int, float, complex:
    setattr(ndarray, f"__{_kind.__name__}__", lambda self, kind=_kind: kind(self.get()))


def asarray(thing, dtype=None):
    if isinstance(thing, ndarray):
        return thing if dtype is None else thing.astype(dtype, copy=False)
    array = np.asarray(thing, dtype)
    array = array if array.flags.forc else array.copy()
    made = ndarray(array.shape, array.dtype, None, array.strides if array.size else None)
    made.set(array)
    return made


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


class _Forwarding:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        found = getattr(self._module, name)
        return found if isinstance(found, type) or not callable(found) else _forwarded(found)


linalg, fft = _Forwarding(np.linalg), _Forwarding(np.fft)
iinfo, finfo = np.iinfo, np.finfo


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_Forwarding(np), name)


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
  call void @{name}({arguments}) noinline
  %more = icmp ult i64 %next, %threads
  br i1 %more, label %again, label %end
end:
  ret void
}}"""


def _for_the_cpu(text):
    parts, signatures = [], {}
    for name, listed in re.findall(r"define ptx_kernel void @(\w+)\((.*)\)", text):
        types = signatures[name] = [param.split()[0] for param in listed.split(", ")]
        loads = [
            f"%p{k} = getelementptr i64, ptr %words, i64 {k}\n%a{k} = load {type}, ptr %p{k}"
            for k, type in enumerate(types)
        ]
        arguments = ", ".join(f"{type} %a{k}" for k, type in enumerate(types))
        parts.append(_RUNNER.format(name=name, loads="\n".join(loads), arguments=arguments))
    text = re.sub(r"declare i32 @llvm\.nvvm\..*", "", text.replace("ptx_kernel ", ""))
    text = re.sub(
        r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"load i32, ptr @\1", text
    )
    # Only a GPU insists on alignment, so here each claim of it is checked.
    count = itertools.count()

    def checked(access):
        number = next(count)
        return (
            f"  %address{number} = ptrtoint ptr {access[1]} to i64\n"
            f"  %rest{number} = urem i64 %address{number}, {access[2]}\n"
            f"  call void @note(i64 %rest{number})\n{access[0]}"
        )

    text = re.sub(
        r"(?m)^  .*(?:load|store|atomicrmw) .*ptr (%v\d+),.*align ([248])$", checked, text
    )
    registers = [f"@{name} = internal global i32 0" for name in ("tid", "ntid", "ctaid", "nctaid")]
    return "\n".join([text, *registers, _NOTE, *parts]), signatures


_NOTE = """@misaligned = global i64 0
define internal void @note(i64 %rest) alwaysinline {
  %before = load i64, ptr @misaligned
  %after = or i64 %before, %rest
  store i64 %after, ptr @misaligned
  ret void
}"""


class RawModule:
    def __init__(self, *, path):
        LOG.modules.append(Path(path).read_text())
        text, self._signatures = _for_the_cpu(_texts[LOG.modules[-1]])
        self._code = machine.MachineCode(compiler.compile_text(text, "none"))

    def get_function(self, name):
        kind = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_int)
        run, types = kind(self._code.address(f"run_{name}")), self._signatures[name]
        misaligned = ctypes.c_int64.from_address(self._code.address("misaligned"))

        def launch(grid, block, args, keep=self):
            ((blocks,), (size,)) = grid, block
            assert type(blocks) is type(size) is int and 0 < size <= 1024 and 0 < blocks < 2**31
            assert [x.dtype == float for x in args] == [type == "double" for type in types]
            assert all(x.itemsize == 8 for x in args) and 8 * len(args) <= 4096
            LOG.launches.append(blocks * size)
            run(b"".join(x.tobytes() for x in args), blocks, size)
            assert not misaligned.value, "a GPU would have stopped at a misaligned access"

        return launch
