"""The report of `check_grad`, and its words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from plaingrad.ir import Position
from plaingrad.reports.checking.comparing import Finding
from plaingrad.reports.checking.culprits import Culprit
from plaingrad.reports.checking.origins import Origin
from plaingrad.reports.listings import Block, Remark, Report, Table, counted, listings

Status = Literal["agrees", "kink", "wrong", "jump", "not finite", "unrepeatable", "unresolved"]
MOST_ROWS = 10
ADVICE = {
    "kink": "The gradient lies between the slopes of the two sides, as it should at a kink.",
    "jump": "No derivative exists at a jump. Check at a point nearby.",
    "unresolved": "Rounding or noise in the value hides its slope. Check at another point, take "
    "large constants out of the value, or tighten the tolerances of its solvers.",
    "unrepeatable": "Differences need a function that repeats itself. Seed the generators that it "
    "makes, and pass what it reads from clocks, files or iterators as arguments.",
}


@dataclass(repr=False)
class GradientCheck(Report):
    """True if the gradient agrees with finite differences, or lies between those of a kink."""

    function: str
    status: Status
    value: float
    gradient: object
    rtol: float
    findings: list[Finding] = field(default_factory=list)
    checked: int = 0  # entries, where a complex number has two
    coarse: int = 0  # of those, the ones that the differences pin down to no better than 0.5%
    unchecked: int = 0
    opaque: list[str] = field(default_factory=list)  # the leaves that could not be moved
    origin: Origin | None = None
    non_finite: dict[str, complex] = field(default_factory=dict)  # in the gradient: one for a leaf
    non_finite_inputs: dict[str, complex] = field(default_factory=dict)
    culprit: Culprit | None = None
    stops: list[Position] = field(default_factory=list)  # the calls of `stop_gradient`
    is_compiled: bool = True
    eager_differs: bool = False  # tried only if nothing else explains a wrong gradient

    def __bool__(self) -> bool:
        return self.status in ("agrees", "kink")

    def _headline(self) -> Remark:
        name, entries = self.function, _entries(self.checked)
        first = next((x.name for x in self.findings if x.kind == self.status), "")
        gradient = f"The gradient of {name}"
        if self.status == "agrees":
            return Remark(f"{gradient} agrees with finite differences in {entries}.", "good")
        if self.status == "kink":
            return Remark(
                f"{gradient} agrees with finite differences, at a kink in {first}.", "good"
            )
        if self.status == "wrong":
            return Remark(f"{gradient} disagrees with finite differences at {first}.", "bad")
        if self.status == "not finite":
            return Remark(self._not_finite(), "bad")
        cause = {
            "jump": f"the function is discontinuous in {first}",
            "unresolved": f"finite differences do not settle{f' at {first}' * bool(first)}",
            "unrepeatable": "the same arguments gave different values",
        }[self.status]
        if self.opaque and not self.findings and self.status == "unresolved":
            cause = f"there is no way to take steps in {self.opaque[0]}"
        return Remark(f"{gradient} cannot be checked here: {cause}.", "warning")

    def _not_finite(self) -> str:
        if not math.isfinite(self.value):
            return f"The value of {self.function} is {self.value}."
        name, slope = next(iter(self.non_finite.items()))
        return f"The value of {self.function} is finite, but its gradient is {slope} at {name}."

    def _blocks(self) -> Iterator[Block]:
        if self.findings:
            headings = ["entry", "gradient", "differences", ""]
            yield Table([headings, *map(_row, self.findings[:MOST_ROWS])])
        if len(self.findings) > MOST_ROWS:
            yield f"There are {len(self.findings) - MOST_ROWS} more in the report's findings."
        if self.status == "not finite":
            yield from self._origin()
        elif self.status == "wrong":
            yield from self._causes()
        elif self.status in ADVICE and (self.findings or not self.opaque):
            yield ADVICE[self.status]
        if self.unchecked:
            yield f"The search stopped with {_entries(self.unchecked)} unchecked."
        if self.coarse and self:
            yield (
                f"The slope of {_entries(self.coarse)} is so small beside the "
                "rounding of the value that an error of 1% there might not show."
            )

    def _origin(self) -> Iterator[Block]:
        if (origin := self.origin) is None:
            yield "A run on the eager tier did not show where that arises."
            return
        what = "A NaN" if origin.what == "NaN" else "An infinity"
        if origin.within == "input":
            inputs = ", ".join(f"{name} is {x}" for name, x in self.non_finite_inputs.items())
            yield f"{what} comes in with the data{f': {inputs}' * bool(inputs)}."
            remark = f"the {origin.what} is first used here"
        else:
            where = "in the value" if origin.within == "value" else "only in the derivative"
            yield f"{what} first arises {where}, from {origin.operation}."
            remark = f"{origin.what} {where}"
        yield from listings(_with_callers(origin.position, Remark(remark, "bad")), whole=False)
        if origin.within == "derivative" and not origin.operation.startswith("the rule"):
            yield (
                "Keep the operand away from that point, as in np.sqrt(x + 1e-12), or give the step "
                "a slope with plaingrad.custom_jvp."
            )

    def _causes(self) -> Iterator[Block]:
        if culprit := self.culprit:
            name, *_, note = _row(culprit.finding)
            yield (
                f"The rule of {culprit.name} is at fault. Checked alone, its slope for the "
                f"argument {name} is {note}."
            )
            remarks = [
                *_with_callers(culprit.definition, Remark("the rule", "bad")),
                *_with_callers(culprit.position, Remark("the call that was checked")),
            ]
            yield from listings(remarks, whole=False)
        elif self.stops:
            yield "Differences see through stop_gradient, so this may be as you intend."
            remark = Remark("held constant", "warning")
            yield from listings([(x, [remark]) for x in self.stops], whole=False)
        elif self.eager_differs:
            yield (
                "The eager tier gives another gradient, so the fault is probably the compiler's. "
                'Check again with mode="eager", and report this.'
            )
        else:
            yield (
                "A gradient is that of the path that the call takes. Look for a special case, such "
                "as `if x == 0`, or for an iteration that stops at once because its start is good "
                "enough: these give the right value, and another slope. No custom rule was found "
                "at fault, but the search does not look inside plaingrad.jit."
            )


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


def _with_callers(position: Position | None, remark: Remark) -> list[tuple[Position, list[Remark]]]:
    if position is None:
        return []
    return [(position, [remark]), *_with_callers(position.caller, Remark("called from here"))]


def _row(finding: Finding) -> list[str]:
    kind, gradient, slope, sides = finding.kind, finding.gradient, finding.slope, finding.sides
    if sides and kind == "jump":
        jumps = [
            f"{x:+.6g} to the {way}" for x, way in zip(sides, ("left", "right"), strict=True) if x
        ]
        found, note = "none", f"the value jumps by {' and '.join(jumps)}"
    elif sides:
        left, right = (_rounded(x, finding.error) for x in sides)
        found = f"{left} to the left, {right} to the right"
        note = "a kink" if kind == "kink" else "not between the two sides"
    elif kind == "unresolved":
        found = "none" if math.isnan(slope) else _rounded(slope, finding.error)
        note = "they do not settle" if math.isnan(slope) else "tiny steps agree with the gradient"
    else:
        found = _rounded(slope, finding.error)
        note = f"off by {abs(gradient / slope - 1) * 100:.3g}%" if found != "0" else "not zero"
    return [finding.name, f"{gradient:.7g}", found, note]


def _rounded(number: float, error: float) -> str:
    """To the digits that are known."""
    if abs(number) <= error:
        return "0"
    digits = int(math.log10(abs(number) / error)) + 1 if error else 7
    return f"{float(f'{number:.{min(digits, 7)}g}'):.7g}"
