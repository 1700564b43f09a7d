"""The linear part of a function that has run, and the sweeps along it.

A sweep computes through the current builder, so the levels that are live then differentiate it.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.eager.recording.duals import (
    Dual,
    EscapeError,
    Level,
    Names,
    Step,
    Sweep,
    Tangent,
    give,
    to_datum,
    to_value,
    zeros,
)
from plaingrad.eager.recording.journal import Journal
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Value
from plaingrad.library.derivatives import Rule, Values
from plaingrad.ops.nested import closure_error, forward_mode_error
from plaingrad.user_code import user_position


class Ends:
    """The inputs or the results of something linear: a tangent for each that is active."""

    def __init__(self, values: Values, level: Level) -> None:
        self.types = [value.type for value in values]
        self.tangents = [
            x.tangent if type(x) is Dual and x.level is level else None for x in values
        ]

    def are_known(self, sweep: Sweep) -> bool:
        return any(sweep.get(tangent) is not None for tangent in self.tangents)

    def get(self, sweep: Sweep) -> list[Value]:
        pairs = zip(map(sweep.get, self.tangents), self.types, strict=True)
        return [to_value(zeros(type) if datum is None else datum) for datum, type in pairs]

    def add(self, sweep: Sweep, values: Values) -> None:
        for tangent, value in zip(self.tangents, values, strict=True):
            if tangent is not None:
                assert value.type == tangent.type, f"{value.type} stands for {tangent.type}"
                give(sweep, tangent, to_datum(value))


class Tape:
    """A `Linear`. It holds only values, which no write can reach."""

    def __init__(self, level: Level, inputs: Values, results: Values) -> None:
        self.steps, self.is_reverse_only = level.steps, level.is_reverse_only
        self.has_rules = level.has_rules
        level.steps = []  # they refer to the level, and must not wait for the collector
        self.inputs, self.results = Ends(inputs, level), Ends(results, level)

    @cached_property
    def _needed_steps(self) -> list[Step]:
        """One that cannot be pushed is no error, unless a result depends on it."""
        return trace_back(self.steps, self.results.tangents)[0]

    @np.errstate(all="ignore")
    def push(self, tangents: Values) -> Values:
        sweep: Sweep = {}
        self.inputs.add(sweep, tangents)
        with self.along(self._needed_steps) as steps:
            for step in steps:
                step.push(sweep)
        return self.results.get(sweep)

    @np.errstate(all="ignore")
    def pull(self, cotangents: Values) -> Values:
        sweep: Sweep = {}
        self.results.add(sweep, cotangents)
        with self.along(reversed(self.steps)) as steps:
            for step in steps:
                step.pull(sweep)
        return self.inputs.get(sweep)

    def along(self, steps: Iterable[Step]) -> AbstractContextManager[Iterable[Step]]:
        """Each rule among them finds what it closes over as the function left it."""
        is_needed = self.has_rules and ir.current().is_eager
        return closing(_with_changes_redone(steps)) if is_needed else nullcontext(steps)


def _with_changes_redone(steps: Iterable[Step]) -> Generator[Step, None, None]:
    recorder: Any = ir.current()
    with ExitStack() as stack:
        redone: list[Journal] = []
        for step in steps:
            if type(step) is RuleStep and step.changes != redone:
                stack.close()
                redone = step.changes
                for changes in redone:
                    stack.enter_context(recorder.redoing(changes))
            yield step


def trace_back(steps: Sequence[Step], wanted: Names) -> tuple[list[Step], set[Any]]:
    """The steps that lead to these tangents and shadows, in order, and all that they depend on."""
    needed, found = {x for x in wanted if x is not None}, []
    for step in reversed(steps):
        sources, targets = step.ends()
        if not needed.isdisjoint(targets):
            needed.update(x for x in sources if x is not None)
            found.append(step)
    return found[::-1], needed


class Application:
    """A primitive that is linear in those of its operands that are tangents."""

    __slots__ = ("attrs", "op", "operands", "result")

    def __init__(
        self, op: ops.Primitive, operands: Sequence[Any], attrs: dict[str, Any], result: Tangent
    ) -> None:
        self.op, self.operands, self.attrs, self.result = op, operands, attrs, result

    def ends(self) -> tuple[Names, Names]:
        return self.operands, [self.result]

    def push(self, sweep: Sweep) -> None:
        if any(type(x) is Tangent and sweep.get(x) is not None for x in self.operands):
            operands = [_known(sweep, x) if type(x) is Tangent else x for x in self.operands]
            sweep[self.result] = to_datum(ir.current().emit(self.op, operands, self.attrs)[0])

    def pull(self, sweep: Sweep) -> None:
        cotangent = sweep.pop(self.result, None)
        if cotangent is None:
            return
        given = [x.type if type(x) is Tangent else x for x in self.operands]
        found = self.op.transpose(to_value(cotangent), *given, **self.attrs)
        for operand, share in zip(self.operands, found, strict=False):
            if type(operand) is Tangent and share is not None:
                if share.shape and not operand.shape:
                    share = ops.sum_over(share, range(len(share.shape)))
                elif share.shape != operand.shape:
                    share = ops.broadcast(share, operand.shape)
                give(sweep, operand, to_datum(share))


def _known(sweep: Sweep, tangent: Tangent) -> Value:
    datum = sweep.get(tangent)
    return to_value(zeros(tangent.type) if datum is None else datum)


class RuleStep:
    """A derivative of the user's own. Its parts run only when a sweep comes by."""

    def __init__(
        self, rule: Rule, residuals: Values, inputs: Ends, results: Ends, changes: list[Journal]
    ) -> None:
        self.rule, self.residuals, self.inputs, self.results = rule, residuals, inputs, results
        self.position, self.changes = user_position(), changes

    def ends(self) -> tuple[Names, Names]:
        return self.inputs.tangents, self.results.tangents

    def push(self, sweep: Sweep) -> None:
        if not self.inputs.are_known(sweep):
            return
        tangents: Any = self.inputs.get(sweep)
        if self.rule.push:
            self.results.add(sweep, self._run(self.rule.push, tangents))
        elif any(type(x) is Dual or x.data.any() for x in tangents):
            raise _at(self.position, forward_mode_error(self.rule.name))

    def pull(self, sweep: Sweep) -> None:
        if self.results.are_known(sweep):
            self.inputs.add(sweep, self._run(self.rule.pull, self.results.get(sweep)))

    def _run(self, part: Callable[[Values, Values], Values], values: Values) -> Values:
        try:
            found = part(self.residuals, values)
        except EscapeError as error:
            raise _at(error.position, closure_error(self.rule.name)) from None
        if any(type(x) is Dual and x.level.is_over for x in found):
            raise _at(self.position, closure_error(self.rule.name))
        return found


def _at(position: ir.Position | None, error: NotDifferentiableError) -> NotDifferentiableError:
    return NotDifferentiableError(error.cause, error.advice, position)
