"""The first half of an entry point: hold the call to its guards, and find the kernel's inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.codegen.cpu import cpython
from plaingrad.codegen.cpu.cpython import BODY, PythonCode
from plaingrad.codegen.text import scalar_type
from plaingrad.interface import (
    MISSING,
    AddressInput,
    ArrayInput,
    Guard,
    Interface,
    NumberInput,
    Source,
)
from plaingrad.ir import Dim, Value


def _has_same_keys(keys: Any, expected: Any) -> bool:
    """Equality takes 1 for True and for 1.0."""
    kinds = list(map(type, keys))
    if kinds != list(map(type, expected)):
        return False
    pairs = zip(keys, expected, strict=True) if tuple in kinds else ()
    return all(_has_same_keys(a, b) for a, b in pairs if type(a) is tuple)


def _are_strings(keys: Any) -> bool:
    return all(type(key) is str for key in keys)


def _has_same_bits(a: Any, b: Any) -> bool:
    return np.asarray(a).tobytes() == np.asarray(b).tobytes()


class Unpacker:
    """Any mismatch jumps to the label `missed`."""

    def __init__(self, code: PythonCode, interface: Interface) -> None:
        self.code, self.interface = code, interface
        self.objects: dict[Source, str] = {}
        self.types: dict[Source, type] = {}  # as far as they have been checked
        self.inputs: dict[Value, list[str]] = {}  # the parts of each parameter
        self.extents: dict[Source, tuple[str, str, str]] = {}  # data, lowest byte, end
        self.layouts: dict[Source, str] = {}  # each ndarray, or the phantom of another array

    def expect(self, how: str, type: str, x: object, y: object) -> None:
        self.code.require(self.code.compare(how, type, x, y), "missed")

    def unpack(self) -> None:
        code, interface = self.code, self.interface
        self.expect("eq", "i64", "%count", 1 + interface.arguments)
        self.expect("ne" if interface.keywords else "eq", "ptr", "%names", "null")
        if interface.keywords:
            self._expect_equal("%names", interface.keywords)
        for step in interface.steps:
            thing = self.fetch(step.source)
            if isinstance(step, Guard):
                self._guard(step, thing)
            elif isinstance(step, NumberInput):
                self._number(step, thing)
            elif isinstance(step, AddressInput):
                address = code.let(f"ptrtoint ptr {code.hold(code.shared(thing))} to i64")
                self.inputs[step.param] = [address]
            else:
                # Other threads may drop theirs while the kernel runs.
                self._array(step, code.hold(code.shared(thing)))

    def fetch(self, source: Source) -> str:
        if source not in self.objects:
            self.objects[source] = self._follow(source)
        return self.objects[source]

    def _follow(self, source: Source) -> str:
        code, step, key = self.code, source.step, source.key
        if step == "constant":
            return code.constant(key)
        if step == "callee":
            return code.load("ptr", "%arguments")
        if source.parent is None:
            place = (
                key
                if step == "argument"
                else self.interface.arguments + self.interface.keywords.index(key)
            )
            return code.load("ptr", "%arguments", 8 * (1 + place))
        parent = self.fetch(source.parent)
        if step == "call":
            return code.invoke(key[0], parent, *map(self.fetch, key[1:]))
        if step == "index" and issubclass(self.types.get(source.parent, object), tuple):
            found = code.shared(code.api("ptr", "PyTuple_GetItem", parent, f"i64 {key}"))
        elif step == "index":
            found = code.api("ptr", "PySequence_GetItem", parent, f"i64 {key}")
        elif step == "attribute":
            found = code.api("ptr", "PyObject_GetAttr", parent, code.constant(key))
        else:
            lookup = "PyDict_GetItem" if step == "key" else "_PyType_Lookup"
            found = code.shared(code.api("ptr", lookup, parent, code.constant(key)))
        is_missing = code.compare("eq", "ptr", code.hold(found), "null")
        with code.when(is_missing):
            code.api("void", "PyErr_Clear")
        return code.let(f"select i1 {is_missing}, ptr {code.constant(MISSING)}, ptr {found}")

    def _expect_type(self, thing: str, kind: type) -> None:
        self.expect(
            "eq", "ptr", self.code.load("ptr", thing, cpython.TYPE), self.code.constant(kind)
        )

    def _expect_equal(self, thing: str, expected: Any) -> None:
        code = self.code
        found = code.api(
            "i32",
            "PyObject_RichCompareBool",
            thing,
            code.constant(expected),
            f"i32 {cpython.EQUALS}",
        )
        self.expect("eq", "i32", found, 1)

    def _expect_same_keys(self, thing: str, expected: Any) -> None:
        same = self.code.invoke(_has_same_keys, thing, self.code.constant(expected))
        self.expect("eq", "ptr", same, self.code.constant(True))

    def _expect_like(self, thing: str, expected: Any) -> None:
        code = self.code
        with code.when(code.compare("ne", "ptr", thing, code.constant(expected))):
            self._expect_type(thing, type(expected))
            if isinstance(expected, float | complex | np.inexact):
                same = code.invoke(_has_same_bits, thing, code.constant(expected))
                self.expect("eq", "ptr", same, code.constant(True))
            else:
                self._expect_equal(thing, expected)
            if isinstance(expected, set | frozenset):
                self._expect_same_keys(thing, expected)

    def _walk_dict(self, source: Source, keys: list[str]) -> None:
        """One pass checks the keys and finds the values, and runs none of the user's code."""
        code, table = self.code, self.fetch(source)
        self.expect("eq", "i64", code.api("i64", "PyDict_Size", table), len(keys))
        place, key, value = (code.alloca("i64") for _ in range(3))
        code.store("i64", 0, place)
        for expected in keys:
            self.expect("ne", "i32", code.api("i32", "PyDict_Next", table, place, key, value), 0)
            self._expect_like(code.load("ptr", key), expected)
            found = code.hold(code.shared(code.load("ptr", value)))
            self.objects.setdefault(source.then("key", expected), found)

    def _guard(self, guard: Guard, thing: str) -> None:
        code, expected = self.code, guard.expected
        match guard.test:
            case "is":
                self.expect("eq", "ptr", thing, code.constant(expected))
            case "type":
                self._expect_type(thing, expected)
                self.types[guard.source] = expected
            case "equal":
                self._expect_like(thing, expected)
            case "length":
                self.expect("eq", "i64", code.api("i64", "PyObject_Size", thing), expected)
            case "keys" if self.types.get(guard.source) is dict and _are_strings(expected):
                self._walk_dict(guard.source, expected)
            case "keys":
                self._expect_equal(code.new("PySequence_List", thing), expected)
                if not _are_strings(expected):
                    self._expect_same_keys(thing, expected)
            case "same" | "other":
                self.expect(
                    "eq" if guard.test == "same" else "ne", "ptr", thing, self.fetch(expected)
                )
            case "apart":
                (_, low, high), (_, other_low, other_high) = (
                    self.extents[guard.source],
                    self.extents[expected],
                )
                start = code.call("i64", "llvm.umax.i64", f"i64 {low}", f"i64 {other_low}")
                end = code.call("i64", "llvm.umin.i64", f"i64 {high}", f"i64 {other_high}")
                self.expect("uge", "i64", start, end)
            case "distance":
                distance = code.let(
                    f"sub i64 {self.extents[guard.source][0]}, {self.extents[expected[0]][0]}"
                )
                self.expect("eq", "i64", distance, expected[1])

    def _number(self, input: NumberInput, thing: str) -> None:
        code, dtype = self.code, input.param.dtype
        self._expect_type(thing, type(input.example))
        if type(input.example) is int:
            overflow = code.alloca("i32")
            number = code.api("i64", "PyLong_AsLongLongAndOverflow", thing, overflow)
            self.expect("eq", "i32", code.load("i32", overflow), 0)
            self._settle(input.param, number)
            return
        part = ir.real_dtype(dtype)
        offsets = range(BODY, BODY + dtype.itemsize, part.itemsize)
        self.inputs[input.param] = [
            code.load(scalar_type(part), thing, offset) for offset in offsets
        ]

    def _settle(self, expected: Dim, actual: str) -> None:
        """An integer must be what is assumed of it, or it becomes what others must be."""
        if isinstance(expected, int) or expected in self.inputs:
            self.expect(
                "eq",
                "i64",
                actual,
                expected if isinstance(expected, int) else self.inputs[expected][0],
            )
            return
        self.inputs[expected] = [actual]
        for how, limit in zip(("sge", "sle"), expected.limits or (), strict=False):
            self.expect(how, "i64", actual, limit)

    def _array(self, input: ArrayInput, array: str) -> None:
        code, axes = self.code, range(len(input.shape))
        if input.place:
            array = code.invoke(input.place.phantom, array)
        self.layouts[input.source] = array
        self._expect_type(array, type(input.example))
        self.expect("eq", "i32", code.load("i32", array, cpython.NDIM), len(axes))
        descr = code.load("ptr", array, cpython.DESCR)
        with code.when(code.compare("ne", "ptr", descr, code.constant(input.dtype))):
            self._expect_equal(descr, input.dtype)
        if input.writeable is not None:
            flag = code.let(
                f"and i32 {code.load('i32', array, cpython.FLAGS)}, {cpython.WRITEABLE}"
            )
            self.expect("ne" if input.writeable else "eq", "i32", flag, 0)
        shape, strides = (
            [code.load("i64", table, 8 * axis) for axis in axes]
            for table in [
                code.load("ptr", array, field) for field in (cpython.SHAPE, cpython.STRIDES)
            ]
        )
        for expected, actual in zip(input.shape, shape, strict=True):
            self._settle(expected, actual)
        data = code.load("i64", array, cpython.DATA)
        low, high, dense = data, data, str(input.dtype.itemsize)
        if 0 not in input.shape:
            high = code.let(f"add i64 {data}, {dense}")
            for axis in [axis for axis in reversed(input.order or axes) if input.shape[axis] != 1]:
                if input.order is None:
                    self._settle(input.strides[axis], strides[axis])
                else:
                    self.expect("eq", "i64", strides[axis], dense)
                    dense = code.let(f"mul i64 {dense}, {shape[axis]}")
                span = code.let(f"mul i64 {code.let(f'sub i64 {shape[axis]}, 1')}, {strides[axis]}")
                back, ahead = (
                    code.call("i64", f"llvm.{op}.i64", f"i64 {span}", "i64 0")
                    for op in ("smin", "smax")
                )
                low, high = code.let(f"add i64 {low}, {back}"), code.let(f"add i64 {high}, {ahead}")
        self.extents[input.source] = data, low, high
        self.inputs[input.buffer] = [code.let(f"inttoptr i64 {low} to ptr")]
