"""`explain`: compiles one call as a transform would, runs it, and gathers the facts by line."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Function, Position
from plaingrad.library.effects import EFFECT, READING
from plaingrad.ops.barriers import Barrier, UnknownSlope
from plaingrad.reports.explaining.explanations import Explanation, Line
from plaingrad.reports.explaining.loops import is_way_back, loops_in
from plaingrad.reports.explaining.meters import Meter
from plaingrad.reports.listings import name_of
from plaingrad.reports.snapshots import rehearsal
from plaingrad.reports.sources import definition_of, function_around, loop_lines, source_line
from plaingrad.settings import memory_budget
from plaingrad.stage.state.context import UNREACHABLE
from plaingrad.transforms.dispatch import binaries
from plaingrad.transforms.dispatch.programs import Callee, Program
from plaingrad.transforms.dispatch.transform import Transform
from plaingrad.transforms.dispatch.versions import Compiled, Versions
from plaingrad.transforms.gradient import Gradient
from plaingrad.transforms.transformed import Transformed

SUBJECTS = {
    "Gradient": "the gradient of {}",
    "_Jit": "{}",
    "_Map": "{}, mapped over an axis,",
    "_Hvp": "the Hessian-vector product of {}",
}


class _Observed(Versions):
    """Goes through the tries of a first call. It keeps the last, and never turns to Python."""

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform, "auto", memory_budget())
        self.obstacle: CannotCompileError | None = None
        self.last: tuple[Program, Function, Meter] | None = None

    @property
    def is_checkpointed(self) -> bool:
        return self.allowance.depth > 0

    def fall_back(self, error: CannotCompileError) -> Callee:
        self.obstacle = error
        return lambda *args, **kwargs: None

    def build(self, *args: Any) -> tuple[Program, Compiled]:
        self.last = None
        return super().build(*args)

    def binary_for(self, program: Program, may_try_plain: bool) -> binaries.Binary | None:
        if place := program.staged.interface.place:
            raise TypeError(f"explain describes code for the CPU, and an array is on {place}")
        if (loops := binaries.loops_of(program, may_try_plain)) is None:
            return None
        meter = Meter(loops)
        binary = binaries.compile_loops(program, meter.run(loops), None)
        self.last = program, loops, meter
        return binary


def explain_call(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Explanation:
    with rehearsal("explain", function, args, kwargs):
        if isinstance(getattr(function, "__func__", None), Transformed):
            function, args = function.__func__, (function.__self__, *args)
        transform: Transform = Gradient()
        is_eager = False
        if isinstance(function, Transformed):
            is_eager = function._versions.mode == "eager"
            transform, function = function._transform, function._function
        subject = _subject(transform).format(name_of(function))
        if is_eager:
            return Explanation(subject, False, 'it was made with mode="eager"')
        versions = _Observed(transform)
        try:
            versions.entry(function, *args, **kwargs)
        except CannotCompileError as error:  # where it is too late for Python to take over
            versions.obstacle = error
    return _explained(subject, versions, definition_of(inspect.unwrap(function)))


def _subject(transform: Transform) -> str:
    order = getattr(getattr(transform, "dense", transform), "order", None)
    other = f"the {'Hessian' if order == 2 else 'Jacobian' if order else 'transform'} of {{}}"
    return SUBJECTS.get(type(transform).__name__, other)


class _Lines(dict[tuple[str, int], Line]):
    def at(self, position: Position) -> Line:
        """Callers come first, so that the report starts with the outermost function."""
        if position.caller:
            self.at(position.caller)
        file, function, number = position[:3]
        if (file, number) not in self:
            self[file, number] = Line(file, function, number, source_line(file, number).strip())
        return self[file, number]


def _explained(subject: str, versions: _Observed, definition: Position | None) -> Explanation:
    lines, obstacle = _Lines(), versions.obstacle
    report = Explanation(subject, compiled=False)
    if versions.last:
        program, loops, meter = versions.last
        _add_code(lines, program, loops)
        if meter.sizes is None and obstacle is None:
            cause = "compiled code met an error, which Python has to handle"
            obstacle = CannotCompileError(cause, position=program.staged.catches_at)
        report.has_way_back = any(map(is_way_back, loops.body.walk()))
        report.checkpointed = versions.is_checkpointed
        for position, size in meter.readings:
            report.kept_bytes += size
            if size and (place := position or definition):
                lines.at(place).kept_bytes += size
    report.compiled, report.has_code = obstacle is None, versions.last is not None
    if obstacle:
        report.cause, report.advice = obstacle.cause, obstacle.advice
        if place := obstacle.position or definition:
            lines.at(place).cause = obstacle.cause
    for line in lines.values():
        line.compiled = report.has_code and line.cause is None
    functions = list(dict.fromkeys((x.file, x.function) for x in lines.values()))
    report.lines = sorted(
        lines.values(), key=lambda x: (functions.index((x.file, x.function)), x.number)
    )
    return report


def _add_code(lines: _Lines, program: Program, loops: Function) -> None:
    positions = dict.fromkeys(x.position for x in program.staged.function.body.walk())
    for position in filter(None, positions):
        lines.at(position)
    for position, cause in _left_to_python(program.staged.function):
        lines.at(position).cause = cause
    places = [Position(x.file, x.function, x.number) for x in lines.values()]
    for file, function in dict.fromkeys((x.file, function_around(x)) for x in places):
        if function:
            for number in loop_lines(function):
                lines.at(Position(file, function.name, number)).is_loop = True
    for position, loop in loops_in(loops):
        line = lines.at(position)
        # That a loop copies the arrays which it carries says nothing of its own trips.
        if loop not in line.loops and not (line.is_loop and loop.over_array):
            line.loops.append(loop)
    for node in loops.body.walk():
        if node.position and node.op is ops.EXCHANGE:
            line, name = lines.at(node.position), _callback(node.attrs["message"])
            line.callbacks += [name] * (name not in line.callbacks)
        elif node.position and node.op is ops.matmul:
            lines.at(node.position).uses_blas = True


def _left_to_python(function: Function) -> Iterator[tuple[Position, str]]:
    for node in function.body.walk():
        if node.op is ops.CHECK and node.operands[0] is ir.FALSE and node.position:
            failure = node.attrs["failure"]
            error = failure.make() if failure.name == "give_up" else None
            if isinstance(error, CannotCompileError) and error.cause != UNREACHABLE:
                yield node.position, error.cause


def _callback(message: ops.Message) -> str:
    run, plan = message.attrs.get("run"), message.attrs.get("plan")
    if isinstance(message.op, UnknownSlope | Barrier):
        return "a slope that is not known"
    if message.op is EFFECT or message.op is READING:
        function = getattr(run, "function", run)
        if str(getattr(function, "__module__", "")).endswith("library.random"):
            return "random numbers"
        name = name_of(function)
        return name if name.isidentifier() and name[0] != "_" else "an effect"
    if plan is not None:
        return name_of(plan.call.function)
    primitive = message.name.removeprefix("called_").removeprefix("try_").replace("_", " ")
    return str(getattr(run, "name", primitive))
