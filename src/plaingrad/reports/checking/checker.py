"""`check_grad`: takes the gradient, has it compared, and looks for the cause of a fault."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plaingrad.errors import Error, FallbackWarning
from plaingrad.reports.checking.comparing import Comparer, Comparison
from plaingrad.reports.checking.culprits import Culprit, Suspects
from plaingrad.reports.checking.origins import find_origin
from plaingrad.reports.checking.problems import Point, Problem, argument_names, first_non_finite
from plaingrad.reports.checking.verdicts import GradientCheck, Status
from plaingrad.reports.listings import name_of
from plaingrad.reports.snapshots import Snapshot, rehearsal
from plaingrad.transforms.arguments import Argnums, normalised
from plaingrad.transforms.dispatch.transform import Mode
from plaingrad.transforms.gradient import grad
from plaingrad.transforms.jit import is_jit

DOUBLE = float(np.finfo(float).eps)
DOUBLE_RTOL, SINGLE_RTOL = 1e-5, 1e-3
WORST_FIRST: tuple[Status, ...] = ("wrong", "jump", "unresolved", "kink")


@dataclass
class _Call:
    """How the function and its gradient are called, apart from the positional arguments."""

    function: Any
    kwargs: dict[str, Any]
    argnums: tuple[int, ...]
    has_aux: bool
    mode: Mode

    def positions(self, args: Sequence[Any]) -> list[int]:
        return [k % len(args) for k in self.argnums]


@dataclass
class _Checker:
    call: _Call
    rtol: float | None
    atol: float
    seed: int
    snapshot: Snapshot

    def plain(self, args: Sequence[Any]) -> Any:
        function = self.call.function
        while is_jit(function):
            function = function.__wrapped__
        try:
            found = function(*args, **self.call.kwargs)
            return np.array(found[0] if self.call.has_aux else found)[()]
        finally:
            self.snapshot.rewind()

    def gradients(self, args: Sequence[Any]) -> tuple[Any, ...]:
        call = self.call
        self.snapshot.restore()
        try:
            gradient = grad(call.function, call.argnums, call.has_aux, mode=call.mode)
            found = gradient(*args, **call.kwargs)
        finally:
            self.snapshot.restore()
        return found[0] if call.has_aux else found  # type: ignore[no-any-return]

    def problem(self, args: Sequence[Any], gradients: Sequence[Any]) -> Problem:
        positions = self.call.positions(args)
        point = Point.of(self.call.function, args, dict(zip(positions, gradients, strict=True)))
        value = self.plain(point.args(point.copies()))
        own = float(np.finfo(value.dtype).eps) if value.dtype.kind == "f" else DOUBLE
        return Problem(point, self.plain, float(value), max(point.epsilon, own))

    def tolerance(self, problem: Problem) -> float:
        usual = DOUBLE_RTOL if problem.epsilon <= DOUBLE else SINGLE_RTOL
        return usual if self.rtol is None else self.rtol

    def compare(self, problem: Problem) -> Comparison:
        """Differences in single precision are too blunt to show a small error. So the function is
        checked in double precision first, and then the gradient that the caller would get."""
        if not problem.point.parts:
            return Comparison(is_informative=True)
        rtol, double = self.tolerance(problem), self._doubled(problem)
        if double is None:
            return Comparer(problem, rtol, self.atol, self.seed).run()
        sharp = Comparer(double, rtol, self.atol, self.seed).run()
        if sharp.faults or _are_alike(problem.point, double.point, rtol):
            return sharp
        blunt = Comparer(problem, rtol, self.atol, self.seed).run()
        return blunt if any(x.kind == "wrong" for x in blunt.faults) else sharp

    def _doubled(self, problem: Problem) -> Problem | None:
        """None also if the function is another one, or none, for doubles."""
        point = problem.point
        if point.epsilon <= DOUBLE:
            return None
        try:
            args = point.args(point.doubles())
            double = self.problem(args, self.gradients(args))
        except Exception:
            return None
        return (
            None
            if any(_non_finite_slopes(double.point)) or not math.isfinite(double.value)
            else double
        )

    def is_repeatable(self, problem: Problem) -> bool:
        """Threads may sum in another order each time."""
        again = [float(self.plain(problem.point.args(problem.point.copies()))) for _ in range(2)]
        return all(math.isclose(x, problem.value, rel_tol=1e3 * problem.epsilon) for x in again)

    def eager_differs(self, problem: Problem) -> bool:
        """Whether the eager tier gives another gradient than compiled code did."""
        eager = replace(self, call=replace(self.call, mode="eager"))
        args = problem.point.args(problem.point.copies())
        with suppress(Error):
            other = eager.problem(args, eager.gradients(args))
            return not _are_alike(problem.point, other.point, self.tolerance(problem))
        return False

    def culprit(self, suspects: Suspects) -> Culprit | None:
        """A rule that gives no slope may be meant for a constant, so it is blamed last."""
        found = []
        for use in suspects.uses:
            # A rule that cannot be checked alone is not thereby at fault.
            with suppress(Exception):
                call = _Call(use.as_scalar(self.seed), {}, use.argnums, has_aux=False, mode="eager")
                alone = replace(self, call=call, atol=0.0)
                own = alone.compare(alone.problem(use.args, alone.gradients(use.args)))
                found += [use.blamed(x) for x in own.findings if x.kind == "wrong"]
            if any(x.finding.gradient for x in found):
                break
        return next((x for x in found if x.finding.gradient), found[0] if found else None)


def check(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    argnums: Argnums,
    has_aux: bool,
    mode: Mode,
    rtol: float | None,
    atol: float,
    seed: int,
) -> GradientCheck:
    for name, tolerance in ("rtol", rtol), ("atol", atol):
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise ValueError(
                f"{name} must be a finite number that is not negative, not {tolerance}"
            )
    chosen = normalised(argnums)
    listed = chosen if isinstance(chosen, tuple) else (chosen,)
    with rehearsal("check_grad", function, args, kwargs) as snapshot:
        checker = _Checker(
            _Call(function, kwargs, listed, has_aux, mode), rtol, atol, seed, snapshot
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FallbackWarning)
            gradients = checker.gradients(args)
        problem = checker.problem(args, gradients)
        report = GradientCheck(
            name_of(function),
            "agrees",
            problem.value,
            gradients if chosen is listed else gradients[0],
            checker.tolerance(problem),
            opaque=problem.point.opaque,
            non_finite=dict(_non_finite_slopes(problem.point)),
            is_compiled=mode != "eager" and not caught,
        )
        if report.non_finite or not math.isfinite(problem.value):
            return _traced(report, checker, args)
        if not checker.is_repeatable(problem):
            return replace(report, status="unrepeatable")
        return _compared(report, checker, problem)


def _are_alike(point: Point, other: Point, rtol: float) -> bool:
    """Whether their gradients differ by no more than the precision of the first explains."""
    pairs = [(a.slopes, b.slopes) for a, b in zip(point.parts, other.parts, strict=True)]
    trace = 100 * point.epsilon
    return all(np.allclose(a, b, rtol, trace * np.abs(b).max(initial=0.0)) for a, b in pairs)


def _non_finite_slopes(point: Point) -> Iterator[tuple[str, float]]:
    for part in point.parts:
        for place in np.flatnonzero(~np.isfinite(part.slopes))[:1]:
            yield part.name_of(int(place)), float(part.slopes.flat[place])


def _traced(report: GradientCheck, checker: _Checker, args: Sequence[Any]) -> GradientCheck:
    report.status, function = "not finite", checker.call.function
    with suppress(Error):
        positions = checker.call.positions(args)
        report.origin = find_origin(function, args, checker.call.kwargs, positions)
    named = dict(zip(argument_names(function, len(args)), args, strict=True)) | checker.call.kwargs
    with suppress(RecursionError):  # an object that holds itself
        for name, arg in named.items():
            report.non_finite_inputs |= {k: x.item() for k, x in first_non_finite(arg, name)}
    return report


def _compared(report: GradientCheck, checker: _Checker, problem: Problem) -> GradientCheck:
    found, point = checker.compare(problem), problem.point
    findings = found.findings
    if any(x.kind == "wrong" for x in findings):
        suspects = Suspects.met_by(lambda: checker.plain(point.args(point.copies())))
        report.culprit, report.stops = checker.culprit(suspects), suspects.stops
        if not (report.culprit or report.stops):  # which would have borne them out
            findings = [x for x in findings if not x.is_tentative]
            found.coarse += len(found.findings) - len(findings)
            if report.is_compiled and any(x.kind == "wrong" for x in findings):
                report.eager_differs = checker.eager_differs(problem)
    report.findings = sorted(findings, key=lambda x: WORST_FIRST.index(x.kind))
    report.checked, report.coarse, report.unchecked = found.checked, found.coarse, found.unchecked
    if report.findings:
        report.status = report.findings[0].kind
    if report and (point.opaque or (found.checked and not found.is_informative)):
        report.status = "unresolved"
    return report
