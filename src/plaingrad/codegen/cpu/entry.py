"""The entry point: a built-in function that checks guards, runs a kernel and packs its results."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from plaingrad import ir, ops
from plaingrad.codegen.cpu import cpython, machine
from plaingrad.codegen.cpu.cpython import PythonCode
from plaingrad.codegen.cpu.exits import SLOT
from plaingrad.codegen.cpu.manifest import Linked
from plaingrad.codegen.cpu.pinned import Pinned, Places
from plaingrad.codegen.cpu.unpacking import Unpacker
from plaingrad.codegen.text import scalar_type
from plaingrad.interface import (
    ArrayResult,
    Built,
    Filled,
    Guard,
    Interface,
    NumberResult,
    Result,
    Source,
    constant,
)
from plaingrad.ir import Value

Function = Callable[..., Any]
Kind = Literal["buffer", "complex", "real"]


def kind_of(value: Value) -> Kind:
    return "buffer" if value.is_buffer else "complex" if value.dtype.kind == "c" else "real"


def make_entry(
    kernel: Linked,
    interface: Interface,
    params: Sequence[Value],
    yields: Sequence[Kind],
    result: Result,
    *,
    on_miss: Function,
    on_failure: Callable[[ops.Failed], Function],
    releases_gil: bool,
) -> Function:
    """`params` and `yields` are the kernel's, before complex numbers were taken apart.

    A call that fails a guard goes to `on_miss`. After a failed check, `on_failure` raises, or
    gives a function to make the call again.
    """
    runtime, code, manifest = machine.load_runtime(), PythonCode(), kernel.manifest
    code.constants.append(kernel)
    slots = code.alloca(f"[{manifest.size} x i8]", 16)
    offsets = _offsets([*map(kind_of, params), *yields])
    unpacker = _unpack(code, interface, params, slots)

    thread = code.api("ptr", "PyEval_SaveThread") if releases_gil else None
    status = code.call_at("i32", code.address(kernel.address("kernel")), f"ptr {slots}")
    if thread:
        code.api("void", "PyEval_RestoreThread", thread)
    code.require(code.compare("eq", "i32", status, 0), "failed")
    packer = _Packer(
        code, unpacker, slots, offsets[len(params) :], runtime.address("plaingrad_free_capsule")
    )
    packer.adopt_buffers(yields)
    outcomes = [(code.shared(packer.pack(result)), code.label)]
    code.jump("done")

    code.begin("failed")
    number = code.new("PyLong_FromLongLong", f"i64 {code.let(f'zext i32 {status} to i64')}")
    state = code.new("PyBytes_FromStringAndSize", slots, f"i64 {manifest.size}")
    again = code.invoke(lambda *failure: on_failure(manifest.failure(*failure)), number, state)
    _pass_on(code, again, outcomes)
    code.begin("missed")
    code.api("void", "PyErr_Clear")
    _pass_on(code, code.constant(on_miss), outcomes)
    return _finish(code, outcomes)


def make_matcher(
    interface: Interface, params: Sequence[Value], sources: Sequence[Source]
) -> Function:
    """For a call that something other than a kernel makes. It gives None if a guard fails, and else
    the arguments and the objects at `sources`. An array's argument is itself and its layout."""
    code, offsets = PythonCode(), _offsets(list(map(kind_of, params)))
    slots = code.alloca(f"[{offsets[-1]} x i8]", 16)
    unpacker = _unpack(code, interface, params, slots)
    packer = _Packer(code, unpacker, slots, offsets, 0)
    arrays = {x.buffer: x.source for x in interface.arrays}

    def argument(at: int, param: Value) -> str:
        if param in arrays:
            return packer.tuple_of([unpacker.fetch(arrays[param]), unpacker.layouts[arrays[param]]])
        return packer.pack(
            constant(None) if param.is_buffer else NumberResult(at, param.dtype, False)
        )

    arguments = packer.tuple_of(list(itertools.starmap(argument, enumerate(params))))
    found = packer.tuple_of([arguments, packer.pack(Built(list(sources)))])
    outcomes = [(code.shared(found), code.label)]
    code.jump("done")
    code.begin("missed")
    code.api("void", "PyErr_Clear")
    outcomes.append((code.shared(code.constant(None)), code.label))
    code.jump("done")
    return _finish(code, outcomes)


def make_pinner(
    kernel: Linked,
    interface: Interface,
    params: Sequence[Value],
    yields: Sequence[Kind],
    places: Places,
    on_miss: Function,
) -> Function:
    """Like an entry point, but it gives the kernel pinned to its arguments, and does not run it.
    `places` counts parameters and results here, and not bytes."""
    code, offsets = PythonCode(), _offsets([*map(kind_of, params), *yields])
    size = offsets[len(params)]
    slots = code.alloca(f"[{size} x i8]", 16)
    unpacker = _unpack(code, interface, params, slots)
    packer = _Packer(code, unpacker, slots, offsets, 0)
    pin = partial(Pinned, kernel, Places(*[offsets[at] for at in places]))
    filled = code.new("PyBytes_FromStringAndSize", slots, f"i64 {size}")
    inputs = packer.pack(Built([x.source for x in interface.steps if not isinstance(x, Guard)]))
    outcomes = [(code.shared(code.invoke(pin, filled, inputs)), code.label)]
    code.jump("done")
    code.begin("missed")
    code.api("void", "PyErr_Clear")
    _pass_on(code, code.constant(on_miss), outcomes)
    return _finish(code, outcomes)


def _pass_on(code: PythonCode, function: str, outcomes: list[tuple[str, str]]) -> None:
    found = code.api("ptr", "PyObject_Vectorcall", function, "%arguments", "i64 %count", "%names")
    outcomes.append((found, code.label))
    code.jump("done")


def _offsets(kinds: Sequence[Kind]) -> list[int]:
    return list(itertools.accumulate((SLOT * (1 + (x == "complex")) for x in kinds), initial=0))


def _unpack(
    code: PythonCode, interface: Interface, params: Sequence[Value], slots: str
) -> Unpacker:
    unpacker = Unpacker(code, interface)
    unpacker.unpack()
    for param, offset in zip(params, _offsets(list(map(kind_of, params))), strict=False):
        type = "ptr" if param.is_buffer else scalar_type(ir.real_dtype(param.dtype))
        code.store("[2 x i64]", "zeroinitializer", slots, offset)
        for k, part in enumerate(unpacker.inputs.get(param, ())):
            code.store(type, part, slots, offset + SLOT * k)
    return unpacker


def _finish(code: PythonCode, outcomes: list[tuple[str, str]]) -> Function:
    code.begin("raised")
    outcomes.append(("null", code.label))
    code.jump("done")
    code.begin("done")
    answer = code.let("phi ptr " + ", ".join(f"[{value}, %{label}]" for value, label in outcomes))
    code.drop_held()
    code.do(f"ret ptr {answer}")
    return code.finish()


class _Packer:
    def __init__(
        self, code: PythonCode, unpacker: Unpacker, slots: str, offsets: list[int], free: int
    ):
        self.code, self.unpacker, self.slots, self.offsets, self.free = (
            code,
            unpacker,
            slots,
            offsets,
            free,
        )
        self.owners: dict[int, str] = {}

    def get(self, type: str, at: int, extra: int = 0) -> str:
        return self.code.load(type, self.slots, self.offsets[at] + extra)

    def adopt_buffers(self, yields: Sequence[Kind]) -> None:
        """A capsule gives each block back when the last array that shows it is gone."""
        for at, kind in enumerate(yields):
            if kind == "buffer":
                free = self.code.address(self.free)
                self.owners[at] = self.code.new(
                    "PyCapsule_New", self.get("ptr", at, 8), "null", free
                )

    def pack(self, result: Result) -> str:
        if isinstance(result, Source):
            return self.unpacker.fetch(result)
        if isinstance(result, NumberResult):
            return self._number(result)
        if isinstance(result, ArrayResult):
            return self._array(result)
        return self._built(result)

    def _built(self, result: Built) -> str:
        code, parts = self.code, [self.pack(part) for part in result.parts]
        if isinstance(result, Filled):
            return self._filled(result, parts)
        return code.invoke(result.make, *parts) if result.make else self.tuple_of(parts)

    def tuple_of(self, parts: list[str]) -> str:
        code = self.code
        whole = code.new("PyTuple_New", f"i64 {len(parts)}")
        for k, part in enumerate(parts):
            code.api("i32", "PyTuple_SetItem", whole, f"i64 {k}", code.shared(part))
        return whole

    def _filled(self, result: Filled, parts: list[str]) -> str:
        code = self.code
        if result.kind is list:
            whole = code.new("PyList_New", f"i64 {len(parts)}")
            for k, part in enumerate(parts):
                code.api("i32", "PyList_SetItem", whole, f"i64 {k}", code.shared(part))
            return whole
        if result.kind is dict:
            whole, setter = code.new("PyDict_New"), "PyDict_SetItem"
        else:
            whole = code.new("object_new", code.constant(result.kind), code.constant(()), "null")
            setter = "PyObject_GenericSetAttr"
        for key, part in zip(result.keys, parts, strict=True):
            status = code.api("i32", setter, whole, code.constant(key), part)
            code.require(code.compare("eq", "i32", status, 0), "raised")
        return whole

    def _number(self, result: NumberResult) -> str:
        code, dtype, at = self.code, result.dtype, result.at
        if result.weak and dtype.kind == "f":
            return code.new("PyFloat_FromDouble", f"double {self.get('double', at)}")
        if dtype.kind == "c":
            part = ir.real_dtype(dtype)
            imaginary = self.get(scalar_type(part), at, SLOT)
            code.store(scalar_type(part), imaginary, self.slots, self.offsets[at] + part.itemsize)
        number = code.new(
            "numpy_Scalar", code.at(self.slots, self.offsets[at]), code.constant(dtype), "null"
        )
        return code.invoke(dtype.type.item, number) if result.weak else number

    def _array(self, result: ArrayResult) -> str:
        code, at, ndim = self.code, result.at, result.ndim
        if result.base is None:
            base, data, at = self.owners[at], self.get("ptr", at), at + 1
        else:
            base = self.unpacker.fetch(result.base)
            data = code.let(f"inttoptr i64 {self.unpacker.extents[result.base][1]} to ptr")
        layout = code.alloca(f"[{2 * ndim + 1} x i64]")
        for k in range(2 * ndim):
            code.store("i64", self.get("i64", at + 1 + k), layout, 8 * k)
        array = code.new(
            "numpy_NewFromDescr",
            *(code.constant(np.ndarray), code.shared(code.constant(result.dtype)), f"i32 {ndim}"),
            *(layout, code.at(layout, 8 * ndim), code.at(data, self.get("i64", at))),
            *(f"i32 {cpython.WRITEABLE * result.writeable}", "null"),
        )
        code.api("i32", "numpy_SetBaseObject", array, code.shared(base))
        return array
