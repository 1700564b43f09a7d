"""A gradient with all its inputs fixed but one vector, which C code may call without the GIL."""

from __future__ import annotations

import ctypes
import sys
import threading
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ops
from plaingrad.codegen.cpu import machine
from plaingrad.codegen.cpu.manifest import Linked, Manifest

Array = np.ndarray[Any, Any]


class Places(NamedTuple):
    """In the kernel's slots, in bytes."""

    vector: int
    value: int
    gradient: int


@cache
def _runner() -> Any:
    machine.load_runtime()
    code = machine.load_part(Path(__file__).with_suffix(".ll"), "full")
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(
        code.address("plaingrad_run_pinned")
    )


def _note_failure(manifest: Manifest, latest: threading.local, state: memoryview) -> None:
    failed = manifest.failure(int.from_bytes(state[-4:], sys.byteorder), bytes(state[:-4]))
    # Making the error also lets go of one that a callback has left in the slots.
    latest.failure, latest.error = failed.failure, failed.failure.make(*failed.details)


class Pinned:
    """`address` is the first argument of `plaingrad_run_pinned`, for as long as this lives."""

    def __init__(self, kernel: Linked, places: Places, slots: bytes, inputs: Any) -> None:
        """`inputs` are the objects that the slots point into."""
        self._run, self._latest = _runner(), threading.local()
        filled = ctypes.create_string_buffer(slots, kernel.manifest.size)
        on_failure = partial(_note_failure, kernel.manifest, self._latest)
        fields = (
            kernel.address("kernel"),
            ctypes.addressof(filled),
            len(filled),
            *places,
            id(on_failure),
        )
        record = (ctypes.c_uint64 * len(fields))(*fields)
        self.address, self._owned = (
            ctypes.addressof(record),
            (record, kernel, filled, on_failure, inputs),
        )

    def __call__(self, x: Array) -> tuple[float, Array] | ops.Failure:
        """`x` is like the vector that it was pinned with."""
        x, value, gradient = np.ascontiguousarray(x, float), ctypes.c_double(), np.empty(len(x))
        if not self._run(self.address, x.ctypes.data, gradient.ctypes.data, ctypes.byref(value)):
            return value.value, gradient
        if not isinstance(self._latest.error, Exception):  # such as Ctrl-C
            raise self._latest.error
        failure: ops.Failure = self._latest.failure
        return failure
