"""The object code of a program: from the disk cache, or else by way of all the passes.

An entry is a line of JSON and then the code. The JSON holds plain data and the numbers of objects
that this process has already, so it can name no function.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.codegen import cpu
from plaingrad.codegen.cpu import compiler, disk, libraries
from plaingrad.codegen.cpu.callbacks import FAILED, INTERRUPTED
from plaingrad.codegen.cpu.entry import Kind, kind_of
from plaingrad.codegen.cpu.exits import Exit
from plaingrad.codegen.cpu.manifest import Manifest
from plaingrad.codegen.cpu.recursion import TOO_DEEP
from plaingrad.derive import OVER_BUDGET
from plaingrad.errors import CannotCompileError
from plaingrad.ops.barriers import Reason
from plaingrad.ops.checks import formatted_error
from plaingrad.records import dataclass
from plaingrad.transforms.dispatch.fingerprints import Describer, Indescribable, Numbering
from plaingrad.transforms.dispatch.programs import Callee, Program
from plaingrad.transforms.passes.nans import FOUND_NAN, parts_of, watch_for_nan

# What the passes put into a kernel. One that holds anything else is known only by its LLVM text.
ADDED_BY_PASSES = (
    *(FAILED, INTERRUPTED, ops.OUT_OF_MEMORY, TOO_DEEP, OVER_BUDGET, FOUND_NAN),
    *(formatted_error, CannotCompileError, MemoryError, ValueError, IndexError),
)


@dataclass
class Binary:
    manifest: Manifest
    yields: list[Kind]
    is_long: bool
    code: bytes = b""

    @property
    def may_restart(self) -> bool:
        return any(isinstance(exit.failure, ops.Restart) for exit in self.manifest.exits)

    def entry(self, program: Program, on_miss: Callee, on_failure: Callable[..., Callee]) -> Callee:
        return cpu.make_entry(
            cpu.Linked(self.code, self.manifest),
            program.staged.interface,
            program.staged.function.body.params,
            self.yields,
            program.result,
            on_miss=on_miss,
            on_failure=on_failure,
            releases_gil=self.is_long,
        )


def binary_of(program: Program, may_try_plain: bool) -> Binary | None:
    """None if the program is sure to pass its budget."""
    numbering = Numbering(ADDED_BY_PASSES)
    key = _key(program, may_try_plain, numbering)
    if key and (entry := disk.read(key)):
        head, _, code = entry.partition(b"\n")
        with suppress(KeyError):  # a primitive whose module only a pass would import
            return _revived([*json.loads(head), code], numbering)  # type: ignore[no-any-return]
    loops = loops_of(program, may_try_plain)
    return compile_loops(program, loops, (key, numbering) if key else None) if loops else None


def loops_of(program: Program, may_try_plain: bool) -> ir.Function | None:
    """What the kernel is made of. None if the program is sure to pass its budget."""
    from plaingrad.transforms.passes import pipeline

    if program.is_over_budget:
        return None
    for node in program.function.body.walk() if program.fails_in_turn else ():
        node.attrs = node.attrs | {"in_turn": True} if node.op is ops.CHECK else node.attrs
    is_plain = may_try_plain and watch_for_nan(program.function, program.result)
    return pipeline.to_loops(program.function, zero_wins=not is_plain)


def compile_loops(
    program: Program, loops: ir.Function, entry: tuple[str, Numbering] | None
) -> Binary:
    """`entry` says how the disk cache is to know it."""
    from plaingrad.transforms.passes import pipeline

    kernel, yields = cpu.emit_kernel(loops), list(map(kind_of, program.function.body.yields))
    binary = Binary(kernel.manifest, yields, pipeline.is_long(loops))
    with suppress(Indescribable):
        if entry:
            key, numbering = entry
            head = json.dumps(_plain(binary, numbering)).encode()
            binary.code = compiler.compile_text(kernel.text, kernel.effort)
            disk.write(key, head + b"\n" + binary.code)
            return binary
    binary.code = compiler.object_code(kernel.text, kernel.effort)
    return binary


def _key(program: Program, may_try_plain: bool, numbering: Numbering) -> str | None:
    if not disk.is_on():
        return None
    results = [
        (x.at, x.dtype, getattr(x, "ndim", None), bool(getattr(x, "base", None)))
        for x in parts_of(program.result)
    ]
    try:
        description = Describer(numbering).describe(
            (program.derive, results, may_try_plain, program.fails_in_turn)
        )
    except Indescribable:
        return None
    tools = compiler.identity(), np.__version__, libraries.blas_integer()
    return disk.key_of("program", *tools, description)


def _plain(thing: Any, numbering: Numbering) -> Any:
    """As JSON, in which a list starts with what it is."""
    kind = type(thing)
    if thing is None or kind in (bool, int, float, str):
        return thing
    if (number := numbering.find(thing)) is not None:
        known = ["known", number]
        return ["role", known, thing.role] if kind is ir.Position else known
    parts: Any
    if kind in (tuple, list, Reason):
        parts = thing
    elif kind is dict:
        parts = thing.items()
    elif isinstance(thing, np.dtype) and thing in ir.DTYPES:
        return ["dtype", thing.char]
    elif isinstance(thing, ir.Op):
        return ["op", thing.name]
    elif kind is partial and not thing.keywords:
        parts = thing.func, *thing.args
    elif kind is ops.Failure:
        parts = thing.make, thing.name, thing.gives_up
    elif kind is ops.Message:
        parts = thing.op, thing.attrs, thing.forms, thing.inputs
    elif kind in (Exit, Manifest):
        parts = vars(thing).values()
    elif kind is Binary:
        parts = thing.manifest, thing.yields, thing.is_long
    else:
        raise Indescribable(kind)
    return [kind.__name__, *[_plain(part, numbering) for part in parts]]


def _message(op: Any, attrs: dict[str, Any], forms: list[Any], inputs: int) -> ops.Message:
    types = [ir.ArrayType(dtype, (0,) * rank) for dtype, rank in forms]
    return ops.Message(op, attrs, types, inputs)


MAKERS: dict[str, Any] = {
    "tuple": lambda *parts: parts,
    "list": lambda *parts: list(parts),
    "dict": lambda *items: dict(items),
    "dtype": np.dtype,
    "op": ir.Op.named.__getitem__,
    "role": lambda position, role: position._replace(role=role),
    "Message": _message,
    **{kind.__name__: kind for kind in (partial, ops.Failure, Reason, Exit, Manifest, Binary)},
}


def _revived(plain: Any, numbering: Numbering) -> Any:
    if type(plain) is not list:
        return plain
    kind, *parts = plain
    if kind == "known":
        return numbering.things[parts[0]]
    return MAKERS[kind](*[_revived(part, numbering) for part in parts])
