"""The statements that raise and handle exceptions, and `with`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.stage.control import flow, paths
from plaingrad.stage.control.exceptions import Catch, Thrown
from plaingrad.stage.interpreter.statements import Statements
from plaingrad.stage.models import contexts
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.objects.messages import pending_error, raise_at_run_time
from plaingrad.stage.objects.truth import identical, negated
from plaingrad.stage.operations.sequences import spend
from plaingrad.stage.state.context import staging, temporarily
from plaingrad.stage.state.frames import RUNNING, Frame, Generator
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.syntax.names import NOTHING, Names, own_nodes
from plaingrad.stage.values.choices import Choice, present
from plaingrad.stage.values.modelling import invoke


class Interpreter(Statements):
    handling: Any = None  # the exception that a bare `raise` raises again

    def on_Raise(self, node: ast.Raise) -> None:
        if node.exc is None and self.handling is None:
            raise unsupported("a bare `raise` outside a handler")
        raise_at_run_time(self.handling if node.exc is None else self.evaluate_lazily(node.exc))

    def on_Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            raise_at_run_time(
                pending_error(AssertionError, *self.each([node.msg] if node.msg else []))
            )

        if __debug__:
            flow.choose(negated(self.test(node.test)), fail)

    def _guarded(self, node: ast.stmt) -> AbstractContextManager[None]:
        return self._keeping_live(self.frame.body.liveness.in_handlers[node])

    def _keeping_live(self, names: Names) -> AbstractContextManager[None]:
        return temporarily(self.frame, live_in_handlers=self.frame.live_in_handlers | names)

    def _attempt(self, run: Callable[[], None], kinds: Any, only_cleans_up: bool) -> Any:
        """The exception that `run` ends in: None, or perhaps one on some paths."""
        catch, catches = Catch(kinds, only_cleans_up, self.frame), staging().catches
        catches.append(catch)
        try:
            _, ending = paths.enclosed(run)
        finally:
            catches.pop()
        is_mine = isinstance(ending, Thrown) and ending.catch is catch
        paths.go_on(None if is_mine else ending)
        return catch.error.get()

    def on_Try(self, node: ast.Try) -> None:
        if not node.finalbody:
            self._try(node)
            return
        with self._guarded(node):
            error = self._attempt(partial(self._try, node), (BaseException,), True)
        jump = self.frame.jump.get()
        self.jump(RUNNING)
        # A jump that is under way still needs what it did.
        with self._keeping_live(self.frame.live_after_jump):
            self.block(node.finalbody)

        def go_on(error: Any) -> None:
            if error is not None:
                raise_at_run_time(error)
            self.jump(jump)

        self.if_running(partial(flow.cases, error, go_on))

    def _try(self, node: ast.Try) -> None:
        if not node.handlers:
            self.block(node.body)
            return
        named = [self.evaluate(x.type) if x.type else BaseException for x in node.handlers]
        kinds: list[Any] = [x if isinstance(x, tuple) else (x,) for x in named]
        only_cleans_up = all(_only_cleans_up(handler) for handler in node.handlers)
        with self._guarded(node):
            error = self._attempt(partial(self.block, node.body), sum(kinds, ()), only_cleans_up)

        def matching(error: Any) -> int:
            return next(k for k, x in enumerate(kinds) if issubclass(error.python_type, x))

        def by_handler(error: Any) -> None:
            """Each handler is staged once, however many exceptions lead to it."""
            options = _options(error)
            if len({matching(x) for x in options}) == 1:
                self.jump(RUNNING)
                self._handle(error, node.handlers[matching(options[0])])
                self.frame.live = live
            else:
                flow.among(error, by_handler)

        def without_error() -> None:
            self.block(node.orelse)
            self.frame.live = live

        liveness = self.frame.body.liveness
        live = liveness.after[node] | (liveness.in_handlers[node] if node.finalbody else NOTHING)
        self.locate(node)
        flow.choose(identical(error, None), without_error, lambda: by_handler(present(error)))

    def _handle(self, error: Any, handler: ast.ExceptHandler) -> None:
        if handler.name:
            self.bind(handler.name, error)
        with temporarily(self, handling=error):
            self.block(handler.body)
        if handler.name:
            self.bind(handler.name, UNBOUND)

    def on_With(self, node: ast.With, first: int = 0) -> None:
        """The manager is a generator, and the body takes the place of its `yield`."""
        item, liveness = node.items[first], self.frame.body.liveness

        def body(value: Any) -> bool:
            self.frame.live = liveness.during[node]
            if item.optional_vars:
                self.assign(item.optional_vars, value)
            if first + 1 < len(node.items):
                self.on_With(node, first + 1)
            else:
                self.block(node.body)
            return False

        steps = _steps_of(self.evaluate(item.context_expr))
        spend(steps)
        frame = Frame(steps.function, steps.arguments, body)
        frame.is_around = True
        with self._guarded(node):
            staging().run(frame)


def _options(error: Any) -> list[Any]:
    return [x for one in error.options for x in _options(one)] if type(error) is Choice else [error]


def _only_cleans_up(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    leaves = any(
        isinstance(x, ast.Return | ast.Break | ast.Continue) for x in own_nodes(handler.body)
    )
    return isinstance(last, ast.Raise) and last.exc is None and not leaves


def _steps_of(manager: Any) -> Generator:
    if isinstance(manager, contexts.Managed):
        return manager.steps  # type: ignore[no-any-return]
    leave = special(manager, "__exit__")
    if not leave or not special(manager, "__enter__"):
        raise unsupported("a `with` statement on this kind of object")
    results = [
        x.value for x in own_nodes(leave.__func__.body.statements) if isinstance(x, ast.Return)
    ]
    is_quiet = all(x is None or (isinstance(x, ast.Constant) and not x.value) for x in results)
    return invoke(contexts.entered if is_quiet else contexts.entered_and_guarded, manager)  # type: ignore[no-any-return]
