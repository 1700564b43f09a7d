"""The parts of CPython's and NumPy's C interfaces that an entry point uses."""

from __future__ import annotations

import ctypes
import importlib
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from plaingrad.codegen.cpu import compiler, machine
from plaingrad.codegen.text import Code, Module

BODY = object.__basicsize__  # where an object's own fields start
TYPE = BODY - 8
DATA, NDIM, SHAPE, STRIDES, DESCR, FLAGS = (BODY + offset for offset in (0, 8, 16, 24, 40, 48))
BYTES = bytes.__basicsize__ - 1  # where the contents of a `bytes` start
WRITEABLE = 0x400
FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
EQUALS = 2
# Places in NumPy's table of functions, which never move.
NUMPY_FUNCTIONS = {"numpy_Scalar": 60, "numpy_NewFromDescr": 94, "numpy_SetBaseObject": 282}
# The same for the slots of a class: `object.__new__` without the checks of a call from Python.
OBJECT_SLOTS = {"object_new": 65}


@cache
def _address(name: str) -> int:
    if name in OBJECT_SLOTS:
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
        return int(signature(("PyType_GetSlot", ctypes.pythonapi))(object, OBJECT_SLOTS[name]))
    if name not in NUMPY_FUNCTIONS:
        return machine.python_function(name)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    table = ctypes.cast(machine.capsule_pointer(capsule), ctypes.POINTER(ctypes.c_void_p))
    return int(table[NUMPY_FUNCTIONS[name]])


class PythonCode(Code):
    """Code that handles Python objects. It drops the references that it holds when it ends."""

    def __init__(self) -> None:
        super().__init__(Module())
        self.constants: list[Any] = []  # whatever the function must keep alive
        self.places: dict[int, int] = {}  # of each address in the table
        self.held = 0

    def constant(self, thing: Any) -> str:
        self.constants.append(thing)
        return self.address(id(thing))

    def address(self, address: int) -> str:
        """It is loaded from the function's table, so that the code is the same in any process."""
        place = self.places.setdefault(address, len(self.places))
        return self.load("ptr", "%self", BYTES + 8 * place)

    def api(self, result: str, name: str, *arguments: str) -> str:
        """An argument that does not start with its type is an object."""
        typed = [x if x.startswith(("i32 ", "i64 ", "double ")) else f"ptr {x}" for x in arguments]
        # LLVM's quick selection of instructions takes a call by address, but not one by name.
        return self.call_at(result, self.address(_address(name)), *typed)

    def hold(self, reference: str) -> str:
        self.store("ptr", reference, "%held", 8 * self.held)
        self.held += 1
        return reference

    def shared(self, thing: str) -> str:
        """A new reference, for a function that steals one."""
        self.api("void", "Py_IncRef", thing)
        return thing

    def new(self, name: str, *arguments: str) -> str:
        """Make an object, and leave with the exception if that fails."""
        made = self.hold(self.api("ptr", name, *arguments))
        self.require(self.compare("ne", "ptr", made, "null"), "raised")
        return made

    def compare(self, how: str, type: str, x: object, y: object) -> str:
        return self.let(f"icmp {how} {type} {x}, {y}")

    def invoke(self, function: Callable[..., Any], *arguments: str) -> str:
        array = self.alloca(f"[{len(arguments)} x ptr]")
        for k, argument in enumerate(arguments):
            self.store("ptr", argument, array, 8 * k)
        return self.new(
            "PyObject_Vectorcall", self.constant(function), array, f"i64 {len(arguments)}", "null"
        )

    def drop_held(self) -> None:
        before, again, after = self.label, self.new_label(), self.new_label()
        self.jump(again)
        self.begin(again)
        following = self.fresh()
        offset = self.let(f"phi i64 [0, %{before}], [{following}, %{again}]")
        self.api("void", "Py_DecRef", self.load("ptr", "%held", offset))
        self.do(f"{following} = add i64 {offset}, 8")
        self.branch(self.compare("ult", "i64", following, 8 * self.held), again, after)
        self.begin(after)

    def finish(self) -> Callable[..., Any]:
        """A function that Python calls with no layer between."""
        size = 8 * (self.held + 1)
        self.module.declare("void", "llvm.memset.p0.i64", ["ptr", "i8", "i64", "i1"])
        self.allocas.append(f"  %held = alloca [{size} x i8], align 8")
        self.lines.insert(
            0, f"  call void @llvm.memset.p0.i64(ptr %held, i8 0, i64 {size}, i1 false)"
        )
        self.define("entry", "ptr @entry(ptr %self, ptr %arguments, i64 %count, ptr %names)")
        code = machine.MachineCode(compiler.object_code(str(self.module), "none"))
        table = _Table(struct.pack(f"{len(self.places)}P", *self.places))
        table.owned = [code, *self.constants]
        return _builtin_function(code.address("entry"), table)


class _Table(bytes):
    owned: list[Any]


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _builtin_function(address: int, table: _Table) -> Callable[..., Any]:
    definition = _MethodDef(b"compiled", address, FASTCALL_WITH_KEYWORDS, None)
    # CPython reads the definition after it has let go of the table, so that must not own it.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    make = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = make(ctypes.addressof(definition), table, None)
    return function
