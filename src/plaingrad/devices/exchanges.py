"""Foreign primitives on a GPU: by CuPy where it can, and else on the host."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.devices.buffers import Buffer
from plaingrad.devices.routines import routine_for
from plaingrad.devices.specials import special_routine
from plaingrad.errors import Slow
from plaingrad.ir import Function


class Exchanges:
    def __init__(self, cupy: Any, function: Function) -> None:
        self.cupy, self.routines, self.slow = cupy, {}, list[Slow]()
        for node in function.body.walk():
            if node.op is ops.EXCHANGE:
                op, attrs = node.attrs["message"].op, node.attrs["message"].attrs
                routine = special_routine(op, attrs, cupy) or routine_for(op, attrs, cupy)
                self.routines[node.attrs["message"]] = routine
                if routine is None and op.is_repeatable and not op.has_effects:
                    name = attrs.get("special", op)
                    cause = f"this line copies arrays to the host, which alone can compute {name}"
                    self.slow.append(Slow(cause, "", node.position))

    def answer(self, message: ops.Message, buffer: Buffer, integers: Sequence[Any]) -> None:
        lengths = list(map(int, integers[: message.lengths]))
        remaining, passed, places = iter(lengths), iter(integers[message.lengths :]), []
        for (dtype, rank), offset in zip(message.forms, message.offsets(lengths), strict=False):
            shape = [next(remaining) for _ in range(rank)]
            strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(rank)]
            places.append(buffer.view(offset, shape, strides, dtype))
        operands = [
            next(passed) if not x.ndim and x.dtype.kind in "iu" else x
            for x in places[: message.inputs]
        ]
        if routine := self.routines[message]:
            results = routine(*operands)
        else:
            copies = [x if isinstance(x, np.generic) else x.get()[()] for x in operands]
            found = message.op.evaluate(*copies, **message.attrs)
            results = [self.cupy.asarray(np.asarray(x)) for x in found]
        for place, result in zip(places[message.inputs :], results, strict=True):
            place[...] = result
