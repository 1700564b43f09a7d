"""Launches the kernels of one call, and finds out in good time whether one has failed."""

from __future__ import annotations

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.codegen.gpu import kernels, ptx
from plaingrad.devices.buffers import Buffer
from plaingrad.ir import INT64
from plaingrad.optimize.grid.outlining import OUT_OF_ROOM
from plaingrad.optimize.grid.stages import MOST_THREADS

BLOCK = 128
FIRST_ROOM, FIRST_QUOTA, GROWTH = 256, 16, 4  # in bytes, in units, and by this factor
MOST_ROOM = 2**28  # of all threads together, unless one needs more


class Loaded:
    """The kernels of a program, on the current GPU, and the memory that each has come to need."""

    def __init__(self, cupy: Any, listed: Sequence[ops.Kernel]) -> None:
        self.cupy, self.code = cupy, kernels.emit_kernels(listed)
        self.rooms = dict.fromkeys(listed, FIRST_ROOM)
        self.quotas = defaultdict[tuple[ops.Kernel, int], int](lambda: FIRST_QUOTA)
        self.can_fail = {exit.kernel for exit in self.code.exits}
        self.functions = self._load(listed) if listed else {}

    def _load(self, listed: Sequence[ops.Kernel]) -> dict[ops.Kernel, Any]:
        """CuPy takes PTX only from a file, and remembers a module by the file's name."""
        text = ptx.to_ptx(self.code.text, int(self.cupy.cuda.Device().compute_capability))
        with tempfile.TemporaryDirectory(prefix="plaingrad-") as folder:
            path = Path(folder, f"{hashlib.sha256(text.encode()).hexdigest()}.ptx")
            path.write_text(text, encoding="utf-8")
            module = self.cupy.RawModule(path=str(path))
            return {kernel: module.get_function(kernel.name) for kernel in listed}


class Launcher:
    def __init__(self, loaded: Loaded) -> None:
        self.loaded, self.cupy = loaded, loaded.cupy
        self.record: Buffer | None = None  # until something that can fail is launched
        self.launches, self.is_settled = 0, True

    def settle(self) -> None:
        """Waits, if any kernel may have failed since the last time, and raises its failure."""
        if self.is_settled or self.record is None:
            return
        self.is_settled = True
        record = self.record.bytes().get().view(np.uint64)
        if record[0]:
            self.record = None
            raise self.loaded.code.failure(record)

    def launch(self, kernel: ops.Kernel, trips: int, arguments: Sequence[Any]) -> None:
        if trips > 0 and kernel.is_open:
            self._until_enough(kernel, trips, arguments)
        elif trips > 0:
            self._start(kernel, trips, [trips, *arguments])

    def _start(self, kernel: ops.Kernel, threads: int, arguments: Sequence[Any]) -> None:
        if kernel in self.loaded.can_fail:
            self.is_settled = False
            if self.record is None:
                self.record = Buffer.new(self.cupy, 8 * self.loaded.code.record_words)
                self.record.clear()
        self.launches += 1
        words = list(map(_word, arguments))
        if len(words) > kernels.MOST_PARAMETERS:
            table = Buffer.holding(self.cupy, np.array([x.view(INT64) for x in words]))
            words = [_word(table)]
        block = min(threads, BLOCK)
        first = _word(self.record or 0), _word(self.launches)
        self.loaded.functions[kernel]((-(-threads // block),), (block,), (*first, *words))

    def _until_enough(self, kernel: ops.Kernel, trips: int, arguments: Sequence[Any]) -> None:
        """What a try has spoilt is put back before the next."""
        self.settle()
        copies = {arguments[k]: Buffer.new(self.cupy, arguments[k].size) for k in kernel.updated}
        for buffer, copy in copies.items():
            copy.copy_from(buffer)
        while True:
            try:
                self._try(kernel, trips, arguments)
                return
            except ops.Failed as failed:
                if failed.failure is not OUT_OF_ROOM:
                    raise
                self._allow(kernel, *map(int, failed.details))
            for buffer, copy in copies.items():
                buffer.copy_from(copy)

    def _try(self, kernel: ops.Kernel, trips: int, arguments: Sequence[Any]) -> None:
        room = max(self.loaded.rooms[kernel], 16 * len(kernel.growths))
        threads = max(min(trips, MOST_THREADS, MOST_ROOM // room), 1)
        threads = -(-threads // BLOCK) * BLOCK if threads > BLOCK else threads
        rooms, spans = Buffer.new(self.cupy, threads * room), []
        lists = [arguments[growth.argument] for growth in kernel.growths]
        for buffer, growth in zip(lists, kernel.growths, strict=True):
            quota = self.loaded.quotas[kernel, growth.group] * growth.unit
            buffer.reserve(buffer.size + trips * quota)
            spans += [buffer.size, quota]
        self._start(kernel, threads, [trips, *arguments, rooms, room, *spans])
        self.settle()
        ends = [start + trips * quota for start, quota in zip(spans[::2], spans[1::2], strict=True)]
        if lists and not kernel.is_parallel:
            ends = rooms.view(0, (len(lists),), (8,), INT64).get().tolist()
        for buffer, end in zip(lists, ends, strict=True):
            buffer.size = end

    def _allow(self, kernel: ops.Kernel, number: int, wanted: int) -> None:
        if not 0 <= wanted < 2**60:
            raise ops.Failed(ops.OUT_OF_MEMORY, [wanted], None)
        growth = kernel.growths[number] if number >= 0 else None
        table: Any = self.loaded.quotas if growth else self.loaded.rooms
        key = (kernel, growth.group) if growth else kernel
        table[key] *= GROWTH
        while table[key] * (growth.unit if growth else 1) < wanted:
            table[key] *= GROWTH


def _word(argument: Any) -> Any:
    if type(argument) is Buffer:
        return np.uint64(argument.address)
    if type(argument) is int:
        return np.int64(argument)
    return argument.astype(kernels.wide_dtype(argument.dtype))
