"""Executes statements. `break`, `continue` and `return` set a flag that guards what follows."""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad import ops
from plaingrad.interface import constant
from plaingrad.ir import Value
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.library.values import integer, value_of
from plaingrad.stage.control import flow
from plaingrad.stage.control.exceptions import left_to_python_if_hard, raising_later
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.interpreter.expressions import Expressions, operator_for
from plaingrad.stage.interpreter.patterns import matches
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.objects import attributes
from plaingrad.stage.objects.classes import define_class
from plaingrad.stage.objects.reshaping import reshaped_in_place
from plaingrad.stage.objects.truth import as_bool, negated, truth
from plaingrad.stage.operations import operators, subscripts
from plaingrad.stage.operations.for_loops import Loop, iterate
from plaingrad.stage.operations.gathering import gather, to_list
from plaingrad.stage.operations.handing import for_the_library
from plaingrad.stage.operations.while_loops import repeat_while
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import BREAKING, CONTINUING, RETURNING, RUNNING
from plaingrad.stage.state.slots import UNBOUND, Slot
from plaingrad.stage.syntax.bodies import loop_facts
from plaingrad.stage.syntax.names import NOTHING
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.references import growing


class Statements(Expressions):
    def jump_is(self, kind: int) -> Value | bool:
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

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            heap().set(self.frame.variable(target.id), value)
        elif isinstance(target, ast.Attribute) and target.attr == "shape":
            self._set_shape(target, value)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self._at(target, lambda get, put: put(value))
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            flow.spread([value], partial(self._unpack, target.elts))

    def _set_shape(self, target: ast.Attribute, shape: Any) -> None:
        owner = self.evaluate(target.value)
        if not isinstance(owner, Array):
            attributes.set_attribute(owner, target.attr, shape)
        elif isinstance(target.value, ast.Name | ast.Attribute):
            self.assign(target.value, None)
            self.assign(target.value, reshaped_in_place(owner, for_the_library(shape)))
        else:
            raise unsupported("setting the shape of an array that has no name")

    def _at(self, target: ast.Attribute | ast.Subscript, act: Callable[..., None]) -> None:
        """`act(get, put)`, with the functions that read and write the target."""
        owner, is_item = self.evaluate_lazily(target.value), isinstance(target, ast.Subscript)
        key = (
            self.evaluate_lazily(target.slice) if isinstance(target, ast.Subscript) else target.attr
        )
        get = subscripts.get_item if is_item else attributes.get_attribute
        put = subscripts.set_item if is_item else attributes.set_attribute
        self.locate(target)
        flow.among(owner, lambda x: act(partial(get, x, key), partial(put, x, key)))

    def _unpack(self, targets: list[ast.expr], value: Any) -> None:
        star = next((k for k, x in enumerate(targets) if isinstance(x, ast.Starred)), None)
        if star is not None:
            value = gather(value, is_known=not isinstance(value, Array))
            if growing(value):
                after = len(targets) - star - 1
                value = invoke(list_models.with_star, value, star, after)
                star = None
        items = to_list(value, len(targets) if star is None else None)
        if star is not None and len(items) >= len(targets) - 1:
            end = star + len(items) - len(targets) + 1
            items[star:end] = [new_list(items[star:end])]
        if len(items) > len(targets):
            raise ValueError(f"too many values to unpack (expected {len(targets)})")
        if len(items) < len(targets):
            raise ValueError(
                f"not enough values to unpack (expected {len(targets)}, got {len(items)})"
            )
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate_lazily(node.value)
        for target in node.targets:
            self.assign(target, value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate_lazily(node.value))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            operands = old, self.evaluate_lazily(node.value)
            return flow.spread(operands, partial(operators.operate, operator_for(node.op, "i")))

        target = node.target
        if isinstance(target, ast.Name):
            self.assign(target, updated(self.on_Name(target)))
        else:
            self._at(target, lambda get, put: put(updated(get())))

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.on_Name(target)
                self.assign(target, UNBOUND)
            elif isinstance(target, ast.Subscript):
                container, key = self.each([target.value, target.slice])
                flow.among(container, partial(subscripts.delete_item, key=key))
            elif isinstance(target, ast.Attribute):
                attributes.delete_attribute(self.evaluate(target.value), target.attr)
            else:
                raise unsupported("this kind of `del`")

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
        def bind(name: str, value: Any) -> None:
            heap().set(self.frame.variable(name), value)

        def try_cases(cases: list[ast.match_case]) -> None:
            if cases:
                case = cases[0]
                holds = matches(case.pattern, subject, self.evaluate, bind)
                if case.guard:
                    guard = partial(self.test, case.guard)
                    holds = truth(flow.choose(holds, lambda: as_bool(guard()), bool))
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

    def _has_stopped(self) -> Value | bool:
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
        outer, frame.live_after_jump, frame.live = frame.live_after_jump, live, live
        frame.loop_depth += 1
        try:
            drive(loop)
        finally:
            frame.live_after_jump = outer
            frame.loop_depth -= 1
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

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = self.each(node.decorator_list)
        function = self.on_Lambda(node)
        for decorator in reversed(decorators):
            function = call(decorator, [function], {})
        heap().set(self.frame.variable(node.name), function)

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        decorators = self.each(node.decorator_list)
        kind = define_class(node, self.frame, self.each(node.bases))
        for decorator in reversed(decorators):
            kind = call(decorator, [kind], {})
        heap().set(self.frame.variable(node.name), kind)

    def on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, package = importlib.import_module(alias.name), alias.name.partition(".")[0]
            bound = module if alias.asname else importlib.import_module(package)
            _guard_import(alias.name)
            heap().set(self.frame.variable(alias.asname or package), bound)

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level or node.module is None:
            raise unsupported("a relative import inside a function")
        module = __import__(node.module, fromlist=[alias.name for alias in node.names])
        _guard_import(node.module)
        for alias in node.names:
            found = attributes.get_attribute(module, alias.name)
            heap().set(self.frame.variable(alias.asname or alias.name), found)


def _guard_import(name: str) -> None:
    staging().outside.guard("is", constant(sys.modules).then("key", name), sys.modules[name])
