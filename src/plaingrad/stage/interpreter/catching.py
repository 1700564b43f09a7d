"""The builder of staged code, whose failed checks are exceptions that a `try` can handle."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir, limits, ops
from plaingrad.ir import Value
from plaingrad.library.values import scalar
from plaingrad.stage.control import flow
from plaingrad.stage.control.exceptions import Final, catches_of, throw
from plaingrad.stage.state.context import staging
from plaingrad.stage.values.texts import PendingError, Text

NUMERICAL_ERRORS = (ArithmeticError, np.linalg.LinAlgError)


class CatchingBuilder(ir.Builder):
    """Turns a check that fails into an exception for the handler, where there is one."""

    def __init__(self, budget: limits.Budget) -> None:
        super().__init__()
        self.budget = budget

    def emit(self, op: ir.Op, operands: Any, attrs: dict[str, Any]) -> tuple[Value, ...]:
        self.budget.spend()
        return ir.Builder.emit(self, op, operands, attrs)

    def append(self, op: Any, operands: Any, attrs: Any, types: Any, blocks: Any = ()) -> ir.Node:
        catches = staging().catches
        if catches and isinstance(op, ops.Foreign):
            staging().cleans_up_at = catches[-1].position
        if catches and op is ops.CHECK and self._is_caught(attrs["failure"], *operands):
            return ir.Node(op, operands, attrs, types, self.block, self.position)
        return super().append(op, operands, attrs, types, blocks)

    def _is_caught(self, failure: ops.Failure, holds: Value, *details: Value) -> bool:
        if failure.gives_up or isinstance(failure, Final):
            return False
        sample = failure.make(*[0] * len(details))
        kind, catches = type(sample), catches_of(type(sample))
        # Branching on every index and shape as well would make the usual path slow.
        is_likely = isinstance(sample, NUMERICAL_ERRORS) or "domain" in str(sample)
        handlers = [catch for catch in catches if not catch.only_cleans_up]
        is_named = any(
            issubclass(kind, x) and x not in (Exception, BaseException)
            for catch in handlers
            for x in catch.kinds
        )
        is_wanted = handlers and (is_likely or is_named or staging().lessons.catches_all)
        if not is_wanted or not catches[0].is_reachable():
            for catch in catches:
                catch.leave_to_python()
            return False
        message = Text(partial(_message, failure.make), [scalar(x, weak=True) for x in details])
        flow.choose(~holds, partial(throw, PendingError(kind, (message,))))
        return True


def _message(make: Any, *details: Any) -> str:
    return str(make(*details))
