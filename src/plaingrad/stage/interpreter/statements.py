"""Blocks, branches and loops. `break`, `continue` and `return` set a flag that guards the rest."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad import ops
from plaingrad.library.registry import unsupported
from plaingrad.library.values import integer, value_of
from plaingrad.stage.control import flow
from plaingrad.stage.control.exceptions import left_to_python_if_hard, raising_later
from plaingrad.stage.interpreter.bindings import Bindings
from plaingrad.stage.interpreter.patterns import matches
from plaingrad.stage.objects.truth import Flag, both, negated
from plaingrad.stage.operations.for_loops import Loop, iterate
from plaingrad.stage.operations.while_loops import repeat_while
from plaingrad.stage.state.context import heap, staging, temporarily
from plaingrad.stage.state.frames import BREAKING, CONTINUING, RETURNING, RUNNING
from plaingrad.stage.state.slots import Slot
from plaingrad.stage.syntax.bodies import loop_facts
from plaingrad.stage.syntax.names import NOTHING


class Statements(Bindings):
    def jump_is(self, kind: int) -> Flag:
        jump = self.frame.jump.get()
        return jump == kind if type(jump) is int else ops.equal(value_of(jump), kind)

    def jump(self, kind: Any) -> None:
        heap().set(self.frame.jump, kind)

    def leave(self, result: Any) -> None:
        staging().returned_at = self.builder.position
        heap().set(self.frame.result, result)
        self.jump(RETURNING)

    def if_running(self, rest: Callable[[], None]) -> None:
        def resume() -> None:
            self.jump(RUNNING)
            rest()

        def skip() -> None:
            self.frame.live = NOTHING
            if not self.frame.loop_depth:
                self.jump(RETURNING)

        live = self.frame.live
        flow.choose(self.jump_is(RUNNING), resume, skip)
        self.frame.live = live

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for k, statement in enumerate(statements):
            if self.jump_is(RUNNING) is not True:
                self.locate(statement)
                self.if_running(partial(self.block, statements[k:]))
                break
            if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return):
                # What follows is the other arm, which saves a flag and a second merge.
                self.execute(statement, statements[k + 1 :])
                break
            self.execute(statement)
        if statements:
            self.frame.live = self.frame.body.liveness.after[statements[-1]]

    def execute(self, node: ast.stmt, *rest: Sequence[ast.stmt]) -> None:
        self.frame.live = self.frame.body.liveness.during[node]
        staging().effort += 1
        self.locate(node)
        visit = getattr(self, f"on_{type(node).__name__}", None)
        if visit is None:
            raise unsupported(f"a `{type(node).__name__.lower()}` statement")
        with raising_later():
            visit(node, *rest)

    def on_Expr(self, node: ast.Expr) -> None:
        value = node.value
        if isinstance(value, ast.Yield):
            self._yield(value.value and self.evaluate_lazily(value.value))
        elif isinstance(value, ast.YieldFrom):
            resume = partial(self.jump, RUNNING)
            inner = Loop(self._yield, self._has_stopped, resume, unrolls=self.frame.unrolls)
            iterate(self.evaluate_lazily(value.value), inner)
        else:
            self.evaluate_lazily(value)

    def _yield(self, item: Any) -> None:
        assert self.frame.consumer is not None
        position = self.builder.position
        own = [x for x in staging().catches if x.frame is self.frame]
        hidden = [x for x in own if not x.only_cleans_up and not self.frame.is_around]
        for catch in hidden:
            catch.is_hidden = True
        try:
            stopped = self.frame.consumer(item)
        finally:
            for catch in hidden:
                catch.is_hidden = False
        self.builder.position = position
        flow.choose(stopped, partial(self.leave, None))

    def on_Pass(self, node: ast.stmt) -> None:
        pass

    on_Global = on_Nonlocal = on_Pass

    def on_Return(self, node: ast.Return) -> None:
        self.leave(node.value and self.evaluate_lazily(node.value))

    def on_Break(self, node: ast.Break) -> None:
        self.jump(BREAKING)

    def on_Continue(self, node: ast.Continue) -> None:
        self.jump(CONTINUING)

    def on_If(self, node: ast.If, rest: Sequence[ast.stmt] = ()) -> None:
        def arm(statements: list[ast.stmt]) -> None:
            with left_to_python_if_hard(self.builder.block is not outer):
                self.block(statements)
            self.frame.live = self.frame.body.liveness.after[rest[-1] if rest else node]

        holds = self.test(node.test)
        outer = self.builder.block
        flow.choose(holds, partial(arm, node.body), partial(arm, [*node.orelse, *rest]))

    def on_Match(self, node: ast.Match) -> None:
        flow.cases(self.evaluate_lazily(node.subject), partial(self._match, node))

    def _match(self, node: ast.Match, subject: Any) -> None:
        def try_cases(cases: list[ast.match_case]) -> None:
            if cases:
                case, self.frame.live = cases[0], self.frame.body.liveness.during[node]
                holds = matches(case.pattern, subject, self.evaluate, self.bind)
                if case.guard:
                    holds = both(holds, partial(self.test, case.guard))
                flow.choose(holds, partial(self.block, case.body), partial(try_cases, cases[1:]))
            self.frame.live = self.frame.body.liveness.after[node]

        try_cases(node.cases)

    def on_For(self, node: ast.For) -> None:
        self._loop(node, partial(iterate, self.evaluate_lazily(node.iter)))

    def on_While(self, node: ast.While) -> None:
        self._loop(node, partial(repeat_while, partial(self.test, node.test)))
        is_endless = isinstance(node.test, ast.Constant) and node.test.value
        if is_endless and not loop_facts(node).breaks:
            self.jump(RETURNING)

    def _has_stopped(self) -> Flag:
        return negated(self.jump_is(RUNNING))

    def _loop(self, node: ast.For | ast.While, drive: Callable[[Loop], None]) -> None:
        frame, facts = self.frame, loop_facts(node)
        live = frame.body.liveness.between_trips[node]

        def trip(item: Any) -> None:
            self.locate(node)
            if isinstance(node, ast.For):
                self.assign(node.target, item)
            self.block(node.body)
            self._resume_after(CONTINUING, is_all=not facts.breaks and not facts.returns)
            frame.live = live
            self.locate(node)

        def seeds() -> dict[Slot, bool]:
            names = sorted(facts.assigned & live & frame.body.locals)
            return {frame.variable(name): name in facts.rebound for name in names}

        resume = partial(self.jump, RUNNING)
        loop = Loop(trip, self._has_stopped, resume, seeds, not facts.has_inner_loop, frame.unrolls)
        loop.holds_whole_trip = not frame.body.is_generator
        frame.live = live
        with temporarily(frame, live_after_jump=live, loop_depth=frame.loop_depth + 1):
            drive(loop)
        is_complete = self.jump_is(RUNNING)
        self._resume_after(BREAKING, is_all=not facts.returns)

        def otherwise() -> None:
            resume()
            self.block(node.orelse)

        if node.orelse:
            self.locate(node)
            flow.choose(is_complete, otherwise)

    def _resume_after(self, kind: int, is_all: bool) -> None:
        """A jump of this kind has arrived. `is_all` says that there can be no other."""
        jump = self.frame.jump.get()
        if is_all or type(jump) is int:
            self.jump(RUNNING if is_all or jump == kind else jump)
        else:
            self.jump(integer(ops.where(ops.as_flag(self.jump_is(kind)), RUNNING, value_of(jump))))
