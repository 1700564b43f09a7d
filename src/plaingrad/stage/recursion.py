"""Functions that call themselves to a depth that is known only at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from plaingrad import ir
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Value
from plaingrad.library.registry import unsupported
from plaingrad.stage import flow
from plaingrad.stage.context import heap, staging
from plaingrad.stage.forms import NOBODY, Clash, Fixed, Form, Merge
from plaingrad.stage.frames import Frame
from plaingrad.stage.heap import DEAD
from plaingrad.stage.merging import form_of, join

Interpret = Callable[[Frame], Any]


@dataclass
class Recursion:
    """The forms of the arguments and of the result, as far as they are known."""

    frame: Frame
    merge: Merge
    arguments: Form
    result: Form
    is_settled: bool = True

    def widened(self, form: Form, value: Any) -> Form:
        try:
            wider = join(form, form_of(value, self.merge), self.merge)
        except Clash as clash:
            raise self.refusal(f"it takes or gives {clash.kinds}") from None
        if any(not isinstance(type, ir.ArrayType) or type.shape for type in wider.types()):
            raise self.refusal("it hands arrays that it has made from call to call")
        self.is_settled &= wider == form
        return wider

    def refusal(self, why: str) -> CannotCompileError:
        return unsupported(f"the recursion of {self.frame.body.name}: {why}", "Use a loop.")

    def results(self, parts: Sequence[Value]) -> Any:
        if self.result == NOBODY:
            raise flow.Abort
        return self.result.assemble(iter(parts), self.merge)


def _arguments(frame: Frame) -> tuple[Any, ...]:
    return tuple(frame.values[name] for name in frame.function.signature.parameters)


def call_recursively(frame: Frame, interpret: Interpret) -> Any:
    under_way = staging().recursions
    if not any(each.frame.body is frame.body for each in under_way):
        return _enter(frame, interpret)
    recursion = under_way[-1]
    if recursion.frame.function is not frame.function:
        raise recursion.refusal("it calls another recursive function that calls it back")
    recursion.arguments = recursion.widened(recursion.arguments, _arguments(frame))
    parts = recursion.arguments.take_apart(_arguments(frame), recursion.merge)
    return recursion.results(ir.recur(parts, recursion.result.types()))


def _enter(frame: Frame, interpret: Interpret) -> Any:
    """Stage the body until the forms settle. At first no call is known to return."""
    builder, first = ir.current(), _arguments(frame)
    position = builder.position
    merge = Merge(builder.block, heap().now(), site=position, is_shared=True, may_move=False)
    recursion = Recursion(frame, merge, Fixed(first), NOBODY)
    staging().recursions.append(recursion)
    try:
        for _ in range(flow.MOST_PASSES):
            recursion.is_settled, body = True, ir.new_arm()
            with builder.inside(body):
                _stage_body(recursion, body, interpret)
            builder.position = position
            if recursion.is_settled:
                break
        else:
            raise recursion.refusal("the types of its arguments never settle")
    finally:
        staging().recursions.pop()
    return recursion.results(
        ir.finish_recursion(body, recursion.arguments.take_apart(first, merge))
    )


def _stage_body(recursion: Recursion, body: ir.Block, interpret: Interpret) -> None:
    function, merge = recursion.frame.function, recursion.merge
    params = [body.add_param(type) for type in recursion.arguments.types()]
    with heap().trial() as changes:
        arguments = recursion.arguments.assemble(iter(params), merge)
        try:
            named = dict(zip(function.signature.parameters, arguments, strict=True))
            result = interpret(Frame(function, named))
        except flow.Abort:
            result = DEAD
    if changes.old:
        raise recursion.refusal(f"it changes {next(iter(changes.old)).description}")
    recursion.result = recursion.widened(recursion.result, result)
    body.yields = tuple(recursion.result.take_apart(result, merge))
