"""The interpreter, computing on a device."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.devices.routines import routine_for
from plaingrad.devices.standard import elementwise, whole
from plaingrad.devices.standard.arrays import ON_HOST, Arrays, failure
from plaingrad.devices.standard.buffers import Buffer
from plaingrad.devices.standard.layouts import Layout
from plaingrad.eager.interpreter import Interpreter, Steps
from plaingrad.errors import DeviceWarning, Error
from plaingrad.ir import INT64, Const, Node, Position, Value
from plaingrad.library.effects import Effect


class Shared:
    """What the runs of one function have in common."""

    def __init__(self) -> None:
        self.steps: Steps = {}
        self.constants: dict[tuple[Arrays, Value], Any] = {}
        self.functions: dict[tuple[Arrays, Node], Callable[..., Any] | None] = {}
        self.warned: set[Position | None] = set()


class OnDevice(Interpreter):
    def __init__(self, xp: Arrays, shared: Shared) -> None:
        super().__init__(shared.steps)
        self.xp, self.shared = xp, shared
        self.lacks_int64 = xp.held[INT64] != INT64

    def decided(self, scalar: Any) -> Any:
        return scalar if isinstance(scalar, ON_HOST) else self.xp.number(scalar)

    def settled(self, value: Value, content: Any) -> Any:
        if isinstance(content, (*ON_HOST, int, float, complex, list)):
            content = np.asarray(content, value.dtype)[()]
            return self.xp.sent(content) if value.shape else content
        if self.lacks_int64 and value.dtype == INT64 and not value.shape:
            # Python's integers, and sizes in bytes, must not wrap round at 32 bits.
            return np.int64(int(content))
        return self.xp.cast(content, self.xp.dtypes[value.dtype])

    def primitive(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        try:
            return self._primitive(node, operands)
        except ops.Failed as failed:
            failed.position = failed.position or node.position
            raise

    def _primitive(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        op, xp = node.op, self.xp
        if isinstance(op, ops.Elementwise):
            return [self._elementwise(node, operands)]
        if isinstance(op, ops.Access):
            return self._access(node, operands)
        if op in whole.FUNCTIONS:
            function, count = whole.FUNCTIONS[op]
            data = map(self._sent, node.operands[:count], operands)
            lengths = map(self._integer, node.operands[count:], operands[count:])
            return [function(xp, *data, *lengths, **node.attrs)]
        if op is ops.ALLOC:
            return [Buffer(xp, self._integer(node.operands[0], operands[0]))]
        if op is ops.EXTEND:
            return [operands[0].extend(self._integer(node.operands[1], operands[1]))]
        if isinstance(op, ops.Foreign):
            return self._foreign(node, op, operands)
        return super().primitive(node, operands)

    def _sent(self, value: Value, content: Any) -> Any:
        if type(value) is not Const:
            return self.xp.sent(content)
        constants, key = self.shared.constants, (self.xp, value)
        if key not in constants:
            constants[key] = self.xp.sent(content)
        return constants[key]

    def _integer(self, value: Value, content: Any) -> int:
        """A length or an offset. It stays on the host, and so does what is computed from it."""
        if not isinstance(content, np.generic):
            content = self.values[value] = value.dtype.type(int(content))
        return int(content)

    def _function(self, node: Node, find: Callable[[], Any]) -> Callable[..., Any] | None:
        functions, key = self.shared.functions, (self.xp, node)
        if key not in functions:
            functions[key] = find()
        return functions[key]

    def _elementwise(self, node: Node, operands: list[Any]) -> Any:
        op = node.op
        if op is ops.product_overflows:
            operands = list(map(self.decided, operands))
        if all(isinstance(x, np.generic) for x in operands):
            return op.evaluate(*operands, **node.attrs)
        if op is ops.where and not node.result.shape and isinstance(operands[0], np.generic):
            return operands[1 if operands[0] else 2]
        function = self._function(node, partial(elementwise.function_for, self.xp, node))
        if function is None:
            return op.evaluate(*self._brought(node, operands), **node.attrs)
        if op is ops.scale and any(isinstance(x, np.generic) and _is_plain(x) for x in operands):
            function = self.xp.multiply
        return function(*map(self._sent, node.operands, operands))

    def _access(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        (buffer, offset, *rest), rank = operands, (len(operands) - 2) // 2
        place = self._sent if node.operands[1].shape else self._integer
        dims = tuple(map(self._integer, node.operands[2 : 2 + 2 * rank], rest))
        layout = Layout(
            place(node.operands[1], offset), dims[:rank], dims[rank:], node.attrs["dtype"]
        )
        if node.op is ops.READ:
            return [buffer.read(layout)]
        if buffer.is_immutable:
            library = self.xp.library.__name__
            raise failure(TypeError(f"arrays of {library} cannot be written to: write to a copy"))
        if node.op is ops.DRAIN:
            return [buffer.drain(layout)]
        value = self._sent(node.operands[-1], rest[-1]) if layout.value_shape else rest[-1]
        buffer.store(layout, value, adds=node.op is ops.ACCUMULATE)
        return []

    def _foreign(self, node: Node, op: ops.Foreign, operands: list[Any]) -> Sequence[Any]:
        routine = self._function(node, partial(routine_for, op, node.attrs, self.xp.library))
        if routine is None or all(isinstance(x, np.generic) for x in operands):
            routine, given = partial(op.evaluate, **node.attrs), self._brought(node, operands)
        else:
            given = [
                (self._integer if x.dtype.kind in "iu" and not x.shape else self._sent)(x, content)
                for x, content in zip(node.operands, operands, strict=True)
            ]
        try:
            found = routine(*given)
        except Exception as error:
            raise failure(error) from None
        # What the host gives need only broadcast, as it does into the memory of machine code.
        return [
            np.broadcast_to(x, self._shape(value)) if isinstance(x, ON_HOST) else x
            for value, x in zip(node.results, found, strict=True)
        ]

    def _shape(self, value: Value) -> list[int]:
        return [d if isinstance(d, int) else self._integer(d, self.values[d]) for d in value.shape]

    def _brought(self, node: Node, operands: list[Any]) -> list[Any]:
        """For what only the host can do."""
        pairs = list(zip(node.operands, operands, strict=True))
        moved = [x for x, content in pairs if not isinstance(content, ON_HOST)]
        if any(x.shape or x.dtype != INT64 for x in moved) and not isinstance(node.op, Effect):
            self._warn(node)
        to_host = self.xp.place.to_host
        return [np.asarray(to_host(y), x.dtype)[()] if x in moved else y for x, y in pairs]

    def _warn(self, node: Node) -> None:
        if (position := node.position) in self.shared.warned:
            return
        cause = f"{self.xp.place} cannot compute this ({node.op}), so its data goes to the host"
        advice = "If that is too slow, write the step with functions of the array API standard."
        file, line = (position.file, position.line) if position else ("", 0)
        warnings.warn_explicit(str(Error(cause, advice, position)), DeviceWarning, file, line)
        self.shared.warned.add(position)


def _is_plain(factor: Any) -> bool:
    """Whether zero wins over it by itself, and it wins over nothing."""
    return bool(factor != 0 and np.isfinite(factor))
