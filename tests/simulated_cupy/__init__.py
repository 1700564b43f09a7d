"""Stands in for CuPy 14, on the GPU of `gpu.py`, and is at least as strict.

It has only the functions and keywords that were looked up in CuPy's source. NumPy cannot read its
arrays, and `LOG` notes every launch and every copy to the host.
"""

import contextlib
import math
import operator
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.special

from simulated_cupy.gpu import LOG, Memory, Module

TOTAL_BYTES = 2**31


class OutOfMemoryError(MemoryError):
    pass


class MemoryPointer:
    def __init__(self, mem, offset):
        assert type(offset) is int and (mem.ptr or not offset)
        self.mem, self.offset, self.ptr = mem, offset, mem.ptr + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.offset + offset)

    def copy_from_device_async(self, source, size):
        ours, theirs = (np.ndarray(size, np.uint8, x.mem.data, x.offset) for x in (self, source))
        ours[...] = theirs


class Device:
    compute_capability, mem_info = "90", (TOTAL_BYTES, TOTAL_BYTES)
    _entered = [0]  # noqa: RUF012

    def __init__(self, device=None):
        self.id = self._entered[-1] if device is None else device

    def __enter__(self):
        self._entered.append(self.id)
        return self

    def __exit__(self, *error):
        self._entered.pop()


def _alloc(size):
    if size > TOTAL_BYTES:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    return MemoryPointer(Memory(size, Device().id), 0)


cuda = SimpleNamespace(Device=Device, MemoryPointer=MemoryPointer, alloc=_alloc)


class RawModule:
    def __init__(self, *, path):
        self._path, self._module = path, None

    def get_function(self, name):
        self._module = self._module or Module(Path(self._path).read_text())
        device = Device().id

        def launch(grid, block, args):
            assert type(grid) is type(block) is tuple and Device().id == device
            self._module.launch(name, *grid, *block, args)

        return launch


class ndarray:
    __slots__ = "_array", "data"
    __array_ufunc__, __cuda_array_interface__, __hash__ = None, None, None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        self.data = memptr or _alloc(int(np.prod(shape)) * np.dtype(dtype).itemsize)
        self._array = np.ndarray(shape, dtype, self.data.mem.data, self.data.offset, strides)

    shape, strides, dtype, ndim, size, itemsize = (
        property(operator.attrgetter(f"_array.{name}"))
        for name in ("shape", "strides", "dtype", "ndim", "size", "itemsize")
    )

    @property
    def device(self):
        return Device(self.data.mem.device_id)

    def get(self, order="C"):
        LOG.fetched.append((self.shape, self.dtype))
        with self.device:
            return (self._array if self._array.flags.forc else _plain(self)).copy(order)

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype) and self._array.flags.forc
        self._array[...] = array

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


def _plain(thing):
    """What one of CuPy's own kernels is given."""
    assert not isinstance(thing, np.ndarray), "CuPy takes no array of NumPy's here"
    if isinstance(thing, list | tuple):
        return type(thing)(map(_plain, thing))
    if not isinstance(thing, ndarray):
        return thing
    assert thing.device.id == Device().id, "the array is not on the current GPU"
    # A complex number is loaded in one piece, so it needs twice the alignment that NumPy asks for.
    steps = [x for x, length in zip(thing.strides, thing.shape, strict=True) if length > 1]
    is_aligned = not math.gcd(thing.data.ptr, *steps) % thing.itemsize
    assert is_aligned or not thing.size or thing.dtype.names, "an array is not aligned"
    return thing._array


def _wrapped(thing, sources):
    if isinstance(thing, tuple | list):
        return tuple(_wrapped(part, sources) for part in thing)
    if not isinstance(thing, np.ndarray | np.generic):
        return thing
    for memory in [x.data.mem for x in sources if isinstance(x, ndarray)]:
        if np.may_share_memory(thing, memory.data):
            start = MemoryPointer(memory, thing.ctypes.data - memory.data.ctypes.data)
            return ndarray(thing.shape, thing.dtype, start, thing.strides)
    return asarray(thing)


def _forwarded(function, keywords=()):
    def call(*args, **kwargs):
        assert kwargs.keys() <= set(keywords), f"{function.__name__} is given {list(kwargs)}"
        with np.errstate(all="ignore"):
            found = function(*_plain(args), **{name: _plain(x) for name, x in kwargs.items()})
        return _wrapped(found, [*args, *kwargs.values()])

    return call


def _offered(library, listed):
    """Each entry is a name, with its keywords after colons."""
    entries = [entry.split(":") for entry in listed.split()]
    return {name: _forwarded(getattr(library, name), keywords) for name, *keywords in entries}


_OPERATORS = "add sub mul truediv floordiv mod pow and or xor matmul"
_METHODS = " ".join(f"__{way}{name}__" for name in _OPERATORS.split() for way in ("", "r"))
_METHODS += """ __lt__ __le__ __gt__ __ge__ __eq__ __ne__ __neg__ __abs__ __invert__ __getitem__
    __setitem__ __len__ astype:copy copy fill reshape sum view"""
for _name, _method in _offered(np.ndarray, _METHODS).items():
    setattr(ndarray, _name, _method)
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


def _or_nan(function, *operands):
    """cuSOLVER raises nothing. The result for a matrix that it fails on is not finite."""
    assert len({x.shape[:-1] for x in operands}) == 1, "CuPy does not broadcast here"
    found = np.full(operands[-1].shape, np.nan, np.result_type(*operands))
    for index in np.ndindex(found.shape[:-2]):
        with contextlib.suppress(np.linalg.LinAlgError):
            found[index] = function(*[x[index] for x in operands])
    return found


_FUNCTIONS = """abs all:axis:keepdims any:axis:keepdims arange argmax:axis argsort:axis:kind
    broadcast_to ceil concatenate:axis conj diagonal:axis1:axis2 exp flip:axis full:dtype imag
    isfinite isnan log2 matmul:out max:axis:keepdims min moveaxis prod:axis real reshape sqrt
    sum:axis:keepdims swapaxes take_along_axis:axis where zeros zeros_like"""
globals().update(_offered(np, _FUNCTIONS))
finfo, int8, int32, float32 = np.finfo, np.int8, np.int32, np.float32
complex64, complex128 = np.complex64, np.complex128
fft = SimpleNamespace(**_offered(np.fft, "fft:n:axis ifft:axis:norm rfft:axis irfft:n:axis:norm"))
linalg = SimpleNamespace(
    **_offered(np.linalg, "det slogdet eig eigh eigvalsh qr:mode svd:full_matrices:compute_uv"),
    **{x: _forwarded(partial(_or_nan, getattr(np.linalg, x))) for x in ("solve", "cholesky")},
)
_SPECIAL = """j0 j1 y0 y1 i0 i1 k0 k1 gammainc gammaincc gammaincinv gammainccinv betainc betaincinv
    binom poch exp1 expi ellipk ellipkinc ellipeinc gamma loggamma psi lambertw sici shichi ellipj
    expn"""
sys.modules[f"{__name__}x.scipy.special"] = SimpleNamespace(**_offered(scipy.special, _SPECIAL))
