"""One run of the eager tier, in which any number of derivatives are taken, one inside another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.recording.arrays import buffer_of, plain_copy
from plaingrad.eager.recording.duals import next_moment
from plaingrad.eager.recording.integrators import Watch
from plaingrad.eager.recording.journal import Journal
from plaingrad.eager.recording.recorder import Recorder, as_variable, below, youngest_level
from plaingrad.eager.recording.scopes import Scope, Variable
from plaingrad.eager.recording.tape import Ends, RuleStep, Tape
from plaingrad.eager.redirecting.hooks import Hooks
from plaingrad.eager.redirecting.rewriting import is_rewritten
from plaingrad.eager.shortcuts.recipes import UnfitError
from plaingrad.library.derivatives import DIFFERENTIATOR, Body, Differentiator, Linear, Rule, Values
from plaingrad.library.tracers import TIER, Array, Tier, Tracer
from plaingrad.ops.consulting import Solver
from plaingrad.ops.nested import closure_error, written_argument_error
from plaingrad.stage import trees

Rebuilt = Callable[[Any, Callable[[Any], Any]], Any]


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    rebuilt: Rebuilt = trees.rebuilt,
    recorder: Recorder | None = None,
) -> Any:
    """Call a function of our own in a new execution, and give its result as plain values.

    `rebuilt(nest, change)` gives a nest like that one, with `change` of each leaf.
    """
    execution = Execution(recorder or Recorder())
    with ir.using(execution.recorder), _Offering(execution.hooks, execution):
        try:
            return rebuilt(function(*map(execution.hooks.load, args)), plain_copy)
        except Exception as error:
            execution.hooks.make_presentable(error)
            raise
        finally:
            execution.hooks.forget()
            execution.hooks.repeat_refusal()


class _Offering:
    """Inside it, tracers and transforms find this tier."""

    def __init__(self, tier: Tier, differentiator: Differentiator | None) -> None:
        self.tier, self.differentiator = tier, differentiator

    def __enter__(self) -> None:
        self.tokens = TIER.set(self.tier), DIFFERENTIATOR.set(self.differentiator)

    def __exit__(self, *_: object) -> None:
        TIER.reset(self.tokens[0])
        DIFFERENTIATOR.reset(self.tokens[1])


class Execution:
    """The eager tier's `Differentiator`."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.hooks = Hooks(self.recorder)
        self._rule_began: int | None = None  # while a rule's `forward` runs

    @property
    def depth(self) -> int:
        if not ir.current().is_eager:
            raise UnfitError  # A recipe would fix the answer.
        return len(self.recorder.scopes)

    def invoke(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        load = self.hooks.load
        for scope in self.recorder.scopes[-1:]:
            scope.call = scope.call or (function, args)
        return load(self.hooks.callee(load(function))(*args, **kwargs))

    def invoke_opaque(self, function: Any, args: Sequence[Any], name: str) -> Any:
        args = tuple(args)
        copies = [buffer_of(x) for x in leaves(args) if isinstance(x, Array) and self._is_copy(x)]
        is_plain = not (self.hooks.arrays.is_any_outside_active() or self.hooks.holds_active(args))

        def state() -> list[Any]:
            return [(x.writes, is_plain and x.bytes().tobytes()) for x in copies]

        before = state()
        found = self._call_plainly(function, args) if is_plain else self.invoke(function, args, {})
        if state() != before:
            raise written_argument_error(name)
        return self.hooks.load(found)

    def _call_plainly(self, function: Any, args: Sequence[Any]) -> Any:
        """What it notes in Python's objects stays, since its other half may look for it."""
        journal, self.hooks.journal = self.hooks.journal, Journal()
        try:
            # One that rewritten code made may close over tracers, and is itself rewritten.
            if isinstance(function, FunctionType) and is_rewritten(function.__code__):
                return self.invoke(function, args, {})
            function, args = nested(self.hooks.real, (function, args))
            with _Offering(_Suspended(self.hooks), None):
                return function(*args)
        finally:
            self.hooks.journal = journal

    def _is_copy(self, array: Array) -> bool:
        """Whether it is a copy of a rule's input, so that the caller would miss a write to it."""
        return self._rule_began is not None and buffer_of(array).born > self._rule_began

    def linearise(self, body: Callable[[Values], Values], inputs: Values) -> tuple[Values, Linear]:
        youngest_level(inputs)
        scope, outer_journal, rule_began = Scope(), self.hooks.journal, self._rule_began
        variables = scope.inputs = [as_variable(scope.level, x) for x in inputs]
        self.recorder.scopes.append(scope)
        self.recorder.changes.append(scope.changes)
        self.hooks.journal, self._rule_began = scope.journal, None
        try:
            results = body(variables)
            youngest_level(results)
        finally:
            self.recorder.scopes.pop()
            self.recorder.changes.pop()
            self.hooks.journal, self._rule_began = outer_journal, rule_began
            scope.end()
            self.hooks.repeat_refusal()
        scope.require_distinct_variables()
        return [below(scope.level, x) for x in results], Tape(scope.level, variables, results)

    def shake(self, body: Body, inputs: Values, disturbance: ir.Value) -> tuple[ir.Value, ir.Value]:
        """Here the direction is followed from the inputs of each derivative."""
        shakers = [scope.shaker for scope in self.recorder.scopes[: self.depth]][::-1]
        for shaker in shakers:
            shaker.catch_up(fills_gaps=True)
        (found,), _ = self.linearise(lambda _: body(inputs), [])
        tangent = np.zeros_like(_data(found))
        for shaker in shakers:
            shaker.catch_up(fills_gaps=False)
            tangent += shaker.tangent_of(found)
        return found, ir.Const(tangent)

    def watch(self, body: Body, inputs: Values, asked: ir.Value) -> Values:
        recorder, watch = self.recorder, Watch(asked)
        took_shortcuts, recorder.takes_shortcuts = recorder.takes_shortcuts, False
        recorder.watches.append(watch)
        try:
            (found,), _ = self.linearise(lambda _: body(inputs), [])
        finally:
            recorder.watches.pop()
            recorder.takes_shortcuts = took_shortcuts
        return [ir.Const(_data(found)), watch.tally.mark, watch.tally.level, ir.TRUE]

    def consult(
        self,
        solver: Solver,
        arguments: Values,
        callbacks: Sequence[tuple[Body, Values]],
        dtypes: Sequence[ir.DType],
    ) -> Values:
        def run(_: Values) -> Values:
            plain = [partial(_call_on_data, body) for body, _ in callbacks]
            found = solver(list(map(_data, arguments)), plain)
            return [ir.Const(np.ravel(x).astype(to)) for x, to in zip(found, dtypes, strict=True)]

        # What follows for the sake of a derivative must find the callbacks as the solver did.
        return self.linearise(run, [])[0] if self.depth else run([])

    def note_variable(self, own: Array, source: Array) -> None:
        variable = Variable(buffer_of(own), buffer_of(source), source.region[1:])
        self.recorder.scopes[-1].variables.append(variable)

    def level_of(self, inputs: Values) -> int:
        level = youngest_level(inputs)
        return 1 + [scope.level for scope in self.recorder.scopes].index(level) if level else 0

    def foresee(self, name: str, holds: ir.Value) -> bool:
        if not isinstance(holds, ir.Const):
            raise UnfitError  # A recipe would fix the answer.
        return bool(holds.data)

    def apply_rule(self, rule: Rule, inputs: Values) -> Values:
        level, scopes = youngest_level(inputs), self.recorder.scopes
        outer, self._rule_began = self._rule_began, next_moment()
        try:
            results, residuals = rule.forward(
                [below(level, x) for x in inputs] if level else inputs
            )
        finally:
            self._rule_began = outer
        reached = youngest_level([*results, *residuals])
        if reached and reached.born >= (level or (scopes[-1].level if scopes else reached)).born:
            raise closure_error(rule.name)
        if level is None:
            return results
        results = [as_variable(level, x) for x in results]
        ends = Ends(inputs, level), Ends(results, level)
        level.steps.append(RuleStep(rule, residuals, *ends, self.recorder.changes_for_rule(level)))
        level.has_rules = True
        level.is_reverse_only |= rule.push is None
        return results


def _data(value: Any) -> Any:
    return np.array(value.data)[()]


def _call_on_data(body: Body, *args: Any) -> Any:
    return _data(body([ir.Const(np.array(x)[()]) for x in args])[0])


class _Suspended(Tier):
    """While a black box runs, real arrays stay real. Tracers that it closes over still work."""

    def __init__(self, hooks: Hooks) -> None:
        self.hooks = hooks

    def _tier(self) -> Tier:
        # The black box may itself be compiling something.
        return self.hooks if ir.current().is_eager else Tier()

    def reveal(self, use: Callable[..., Any], tracer: Tracer, args: Any, kwargs: Any) -> Any:
        return self._tier().reveal(use, tracer, args, kwargs)

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        return self._tier().call(function, args, kwargs)

    def missing_member(self, tracer: Tracer, name: str) -> Any:
        return self._tier().missing_member(tracer, name)
