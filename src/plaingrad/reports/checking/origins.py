"""Finds where a NaN or infinity in a value or gradient first arose.

The function runs on the eager tier, primitive by primitive. Whatever is not finite inherits the
origin of its operands, so one that is later discarded, as by `np.where`, is not blamed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from plaingrad import eager, ops
from plaingrad.eager.recording.buffers import CALLERS, Buffer, Shadow
from plaingrad.eager.recording.duals import Dual, Step, Sweep, Tangent
from plaingrad.eager.recording.recorder import Recorder
from plaingrad.eager.recording.tape import RuleStep, Tape
from plaingrad.ir import Const, Op, Position, Value, const
from plaingrad.library.derivatives import differentiator
from plaingrad.library.tracers import Array
from plaingrad.transforms.arguments import at_positions, replaced
from plaingrad.transforms.variables import Variables
from plaingrad.user_code import user_position

SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}


@dataclass(frozen=True)
class Origin:
    """`within` is "input" if the function did not make it, and first uses it at `position`."""

    within: Literal["value", "derivative", "input"]
    what: Literal["NaN", "infinity"]
    position: Position | None
    operation: str  # such as "log(-1)"


class _Application(NamedTuple):
    op: Op
    operands: list[Any]
    position: Position | None

    def described(self, result: Any) -> str:
        """With the operands of the first element of `result` that is not finite."""
        name = "a reduction" if self.op is ops.reduce else self.op.name.removeprefix("called_")
        shapes = {np.shape(x) for x in self.operands} - {()}
        if not isinstance(self.op, ops.Elementwise) or shapes - {np.shape(result)}:
            return name
        place = np.argmin(np.isfinite(result))
        given = [f"{np.broadcast_to(x, np.shape(result)).flat[place]:.6g}" for x in self.operands]
        if name in SYMBOLS:
            return f" {SYMBOLS[name]} ".join(f"({x})" if x[0] == "-" else x for x in given)
        return f"{name}({', '.join(given)})"


def kind_of(datum: Any) -> Literal["NaN", "infinity"] | None:
    if np.asarray(datum).dtype.kind not in "fc" or np.isfinite(datum).all():
        return None
    return "NaN" if np.isnan(datum).any() else "infinity"


def _data(thing: Any) -> Any:
    return thing.data if isinstance(thing, Const | Dual) else thing


class _Watcher(Recorder):
    takes_shortcuts = False

    def __init__(self) -> None:
        super().__init__()
        self.makers: dict[Step, _Application] = {}
        self.is_busy = False  # with a primitive, whose rule emits others
        self.unseen: Origin | None = None  # the latest that NumPy made of constants, without us
        self._origins: dict[int, tuple[Any, Origin]] = {}  # by the id of some data or of a buffer

    def origin_of(self, data: Any) -> Origin | None:
        what = kind_of(data)
        if what is None or id(data) in self._origins:
            return what and self._origins[id(data)][1]
        return self.unseen or Origin("input", what, None, "")

    def _mark(self, thing: Any, origin: Origin | None) -> None:
        if origin:
            self._origins[id(thing)] = thing, origin

    def notice_error(self, error: str, flag: int) -> None:
        is_new = not self.unseen or self.unseen.what == "infinity" or error == "invalid value"
        if not self.is_busy and is_new:
            what: Any = "NaN" if error == "invalid value" else "infinity"
            self.unseen = Origin("value", what, user_position(), f"NumPy's '{error}'")

    def hold(self, value: Value, ranks: Any) -> Array:
        array = super().hold(value, ranks)
        self._mark(array.region.buffer, self._origins.get(id(_data(value)), (None, None))[1])
        return array

    def change(self, op: ops.Access, buffer: Buffer, layout: Any, datum: Any) -> Any:
        if datum is not None:
            self._mark(buffer, self.origin_of(_data(datum)))
        return super().change(op, buffer, layout, datum)

    def emit(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> tuple[Value, ...]:
        if self.is_busy or Tangent in map(type, operands):
            return super().emit(op, operands, attrs)
        steps = self.scopes[0].level.steps if self.scopes else []
        known, self.is_busy = len(steps), True
        try:
            results = super().emit(op, operands, attrs)
        finally:
            self.is_busy = False
        given = [x if x.is_buffer else x.data for x in operands]
        application = _Application(op, given, user_position())
        self.makers |= dict.fromkeys(steps[known:], application)
        for data in [_data(x) for x in results if not x.is_buffer and type(x) is not Tangent]:
            if what := kind_of(data):
                self._mark(data, self._cause(application, data, what))
        return results

    def _cause(self, application: _Application, result: Any, what: Any) -> Origin | None:
        op, operands, position = application
        if isinstance(op, ops.Access):
            stored = self._origins.get(id(operands[0]))
            if stored is None and operands[0].born == CALLERS:
                return Origin("input", what, None, "")
            return stored[1] if stored else self.origin_of(result)
        if isinstance(op, ops.Elementwise):
            place = np.argmax(np.isnan(result) if what == "NaN" else np.isinf(result))
            there = [np.broadcast_to(x, np.shape(result)).flat[place] for x in operands]
            used = [1 if there[0] else 2] if op is ops.where else range(len(operands))
            operands = [operands[k] for k in used if kind_of(there[k])]
        spoiled = [x for x in operands if kind_of(x) == what] or list(filter(kind_of, operands))
        if origin := self.origin_of(spoiled[0]) if spoiled else None:
            return origin if origin.position else replace(origin, position=position)
        return Origin("value", what, position, application.described(result))


def find_origin(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], positions: Sequence[int]
) -> Origin | None:
    """Of the value if that is not finite, and else of the gradient. `function` gives a scalar."""
    watcher, found = _Watcher(), list[Origin | None]()

    def value(own: dict[int, Any], given: Any, keywords: Any) -> Any:
        return differentiator().invoke(function, replaced(given, own), keywords)

    def run(given: Any, keywords: Any) -> None:
        variables = Variables(at_positions(given, positions))
        with np.errstate(all="call", under="ignore", call=watcher.notice_error):
            point = variables.linearise(lambda own: _first(value(own, given, keywords)))
        origin = watcher.origin_of(_data(point.values[0])) if point.values else None
        assert isinstance(point.linear, Tape)
        watcher.is_busy = True
        found.append(origin or _sweep(point.linear, point.values, watcher.makers))

    eager.run(run, [args, kwargs], recorder=watcher)
    return found[0]


def _first(returned: Any) -> Any:
    return returned[0] if isinstance(returned, tuple | list) else returned


def _sweep(tape: Tape, values: Sequence[Value], makers: dict[Step, _Application]) -> Origin | None:
    """As `Tape.pull`, with an origin for each cotangent that is not finite."""
    sweep: Sweep = {}
    origins: dict[Any, Origin] = {}
    tape.results.add(sweep, [const(1, x.dtype) for x in values])
    with tape.along(reversed(tape.steps)) as steps:
        for step in steps:
            sources, targets = step.ends()
            inherited = next((origins[x] for x in targets if x in origins), None)
            step.pull(sweep)
            for source in sources:
                if type(source) is Shadow and inherited:
                    origins.setdefault(source, inherited)
                elif type(source) is Tangent and source not in origins:
                    cotangent = _data(sweep.get(source, 0.0))
                    if kind_of(cotangent):
                        origins[source] = inherited or _made_by(step, makers.get(step), cotangent)
    return next((origins[x] for x in tape.inputs.tangents if x in origins), None)


def _made_by(step: Step, maker: _Application | None, cotangent: Any) -> Origin:
    what = kind_of(cotangent) or "NaN"
    if isinstance(step, RuleStep):
        return Origin("derivative", what, step.position, f"the rule of {step.rule.name}")
    if maker is None or isinstance(maker.op, ops.Access):
        return Origin("derivative", what, maker and maker.position, "a sum of slopes")
    return Origin("derivative", what, maker.position, f"the slope of {maker.described(cotangent)}")
