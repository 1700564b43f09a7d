"""The program that a transform makes of one kind of call, and whether it can run a second time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad import ops
from plaingrad.analysis import Buffers
from plaingrad.codegen.cpu import stacks
from plaingrad.derive import OVER_BUDGET
from plaingrad.errors import CannotCompileError
from plaingrad.interface import Result, constant
from plaingrad.ir import FALSE, Function, Value
from plaingrad.ops.consulting import CONSULT, Consultation
from plaingrad.ops.nested import has_nested
from plaingrad.records import dataclass
from plaingrad.stage import Call, History, Staged, stage
from plaingrad.stage.black_boxes import is_learning
from plaingrad.stage.moving import require_no_host_writes
from plaingrad.stage.state.slots import DEAD
from plaingrad.transforms.dispatch.compiling import COMPILING
from plaingrad.transforms.dispatch.results import Results
from plaingrad.transforms.passes.allowance import Allowance

Callee = Callable[..., Any]


def _failures(function: Function) -> list[ops.Failure]:
    return [node.attrs["failure"] for node in function.body.walk() if node.op is ops.CHECK]


def may_restart_in(function: Function) -> bool:
    return any(isinstance(failure, ops.Restart) for failure in _failures(function))


@dataclass
class Program:
    """A transformed function for one kind of call. It has the parameters of `staged.function`.

    `derive` runs the passes, unless the disk cache has their outcome. Its arguments are the key to
    that, so it must depend on nothing else. It imports the passes, which a cached call can spare.
    """

    staged: Staged
    derive: partial[Function]
    result: Result
    is_repeatable: bool  # a call that fails has changed nothing, and has shown nothing
    keeps_products: bool = False  # whether products of tangents may lie where no check sees them
    fails_in_turn: bool = False  # whether loops that can fail keep the order of their trips
    _function: Function | None = None

    def __post_init__(self) -> None:
        for node in self.staged.function.body.walk():
            if node.op is CONSULT:
                node.attrs["run"].bind = partial(_callbacks, self.staged.function)

    @property
    def function(self) -> Function:
        self._function = self._function or self.derive()
        return self._function

    @property
    def leaves_no_trace(self) -> bool:
        """Whether nobody could tell that a call which failed is made again."""
        if self.staged.has_effects or self.staged.black_boxes:
            return False
        return self.is_repeatable or not _writes_to_caller(self.staged)

    @property
    def is_over_budget(self) -> bool:
        """Whether that is sure before it runs."""
        checks = [node for node in self.function.body.nodes if node.op is ops.CHECK]
        return any(x.attrs["failure"] is OVER_BUDGET and x.operands[0] is FALSE for x in checks)

    def needs_log(self, writes: bool, may_restart: bool) -> bool:
        """Whether a call that has had effects may have to start again."""
        staged = self.staged
        # Under jit nothing else is kept for each trip, so a log of black boxes alone is too dear.
        will_fail = any(node.attrs["run"].is_sure_to_fail for node in staged.black_boxes)
        if staged.black_boxes and (will_fail or staged.has_effects or not writes):
            return True
        return staged.has_effects and may_restart


def program_of(request: Call, history: History, allowance: Allowance, writes: bool) -> Program:
    """`writes` is whether the function's writes reach the caller."""
    staged = stage(request, history, plan_results)
    if writes:
        require_no_host_writes(staged.function, staged.outside)
    changes_objects = bool(staged.outside.heap.outside_changes)
    if changes_objects and staged.has_effects:
        raise CannotCompileError(
            "cannot compile a function that both changes the caller's objects and prints or "
            "draws random numbers",
            position=staged.outside.heap.first_outside_change,
        )
    may_hand_over = (
        changes_objects
        or bool(staged.catches_at)
        or any(failure.gives_up for failure in _failures(staged.function))
    )
    must_learn = may_restart_in(staged.function) or any(map(is_learning, staged.black_boxes))
    may_start_again = must_learn or bool(staged.black_boxes) or has_nested(staged.function)
    if may_start_again and staged.has_effects and writes and _writes_to_caller(staged):
        # Its writes must stand if it raises, so there can be no second try.
        if must_learn:
            raise CannotCompileError(
                "cannot compile a function that writes to the caller's arrays, prints or draws "
                "random numbers, and has a result whose type only a run can show",
                position=staged.returned_at,
            )
        allowance = Allowance(None)
    # Where another try may follow, the caller sees no write until this one has ended well.
    is_atomic = writes and (may_start_again or may_hand_over) and not staged.has_effects
    derive = partial(_resolved, staged, allowance, is_atomic)
    is_repeatable = (is_atomic or not writes) and not staged.has_effects
    return Program(staged, derive, staged.plan, is_repeatable)


def _resolved(staged: Staged, allowance: Allowance, is_atomic: bool) -> Function:
    from plaingrad.transforms.passes import pipeline
    from plaingrad.transforms.passes.isolation import isolate
    from plaingrad.transforms.passes.resolving import resolve

    function = resolve(staged.function, allowance)[0]
    return pipeline.finish(isolate(function, staged, copy_back=True) if is_atomic else function)


def _callbacks(staged: Function, run: Consultation, captured: Sequence[Any]) -> list[Callee]:
    if run.closed is None:  # The disk cache spared us the passes.
        from plaingrad.transforms.passes.resolving import resolve

        def close() -> None:
            with COMPILING:
                resolve(staged, Allowance(None))

        stacks.with_ample_stack(close)
    contents = iter(captured)
    return [callback.bound(contents) for callback in run.closed]


def _writes_to_caller(staged: Staged) -> bool:
    buffers = Buffers(staged.function)
    return any(buffers.is_written(x.actual.buffer) for x in staged.outside.arrays.imported)


def plan_results(staged: Staged) -> tuple[list[Value], Result]:
    if staged.result is DEAD:
        return [], constant(None)
    results = Results(staged.outside, is_isolated=False)
    plan = results.with_changes(results.plan(staged.result))
    return results.values, plan
