"""Finds what a wrong gradient comes from: a custom rule, or a `stop_gradient`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from plaingrad.ir import Position
from plaingrad.reports.checking.comparing import Finding
from plaingrad.reports.sources import definition_of, function_around
from plaingrad.stage.packing import is_numeric
from plaingrad.stage.trees import rebuilt, take_apart
from plaingrad.transforms.custom import custom_vjp
from plaingrad.transforms.markers import stop_gradient
from plaingrad.user_code import user_position

MOST_CALLS = 12  # of those from one line, that are checked


@dataclass(frozen=True)
class Culprit:
    """A function whose rule is wrong by itself, for the arguments of the call at `position`."""

    name: str
    position: Position | None
    definition: Position | None  # of the rule
    finding: Finding  # for a random weighting of its results


class RuleUse(NamedTuple):
    custom: Any
    args: tuple[Any, ...]
    position: Position | None

    @property
    def argnums(self) -> tuple[int, ...]:
        constants = {k % len(self.args) for k in self.custom._constants}
        return tuple(k for k, x in enumerate(self.args) if k not in constants and _floats(x))

    def as_scalar(self, seed: int) -> Callable[..., Any]:
        """A randomly weighted sum of its results."""
        custom, random = self.custom, np.random.default_rng(seed)
        weights = [random.uniform(0.5, 1.5, (2, *np.shape(x))) for x in _floats(custom(*self.args))]

        def total(*args: Any) -> Any:
            pairs = zip(weights, _floats(custom(*args)), strict=True)
            return sum(np.sum(a * np.real(x) + b * np.imag(x)) for (a, b), x in pairs)

        total.__wrapped__ = custom._function  # type: ignore[attr-defined]
        return total

    def blamed(self, finding: Finding) -> Culprit:
        definition = definition_of(self.custom._rules[-1])
        node = definition and function_around(definition)
        if definition and node and node.name == definition.function:
            definition = definition._replace(line=node.lineno)  # past its decorators
        return Culprit(self.custom._name, self.position, definition, finding)


def _floats(nest: Any) -> list[Any]:
    leaves = take_apart(nest, is_numeric)[1]
    return [x for x in leaves if isinstance(x, float | complex) or x.dtype.kind in "fc"]


@dataclass
class Suspects:
    uses: list[RuleUse] = field(default_factory=list)
    stops: list[Position] = field(default_factory=list)
    _counts: Counter[Position | None] = field(default_factory=Counter)

    @staticmethod
    def met_by(run: Callable[[], Any]) -> Suspects:
        suspects, tracer = Suspects(), sys.gettrace()
        sys.settrace(suspects._notice)
        try:
            run()
        finally:
            sys.settrace(tracer)
        return suspects

    def _notice(self, frame: FrameType, event: str, arg: Any) -> None:
        is_rule = frame.f_code is custom_vjp.__call__.__code__
        if not (is_rule or frame.f_code is stop_gradient.__code__) or _is_under_rule(frame):
            return
        position = user_position()
        count = self._counts[position] = self._counts[position] + 1
        if not is_rule:
            self.stops += [position] if position and count == 1 else []
        # The first few, and then ever fewer: a rule may be wrong only late in a loop.
        elif count <= MOST_CALLS // 3 or (count.bit_count() == 1 and count < 2**MOST_CALLS):
            custom, args, kwargs = (frame.f_locals[x] for x in ("self", "args", "kwargs"))
            given = rebuilt(tuple(custom._by_position(args, kwargs) if kwargs else args), _copy)
            self.uses.append(RuleUse(custom, given, position))


def _is_under_rule(frame: FrameType) -> bool:
    """The body of a function with a rule is not differentiated."""
    caller = frame.f_back
    while caller and caller.f_code is not custom_vjp.__call__.__code__:
        caller = caller.f_back
    return caller is not None


def _copy(leaf: Any) -> Any:
    return leaf.copy("K") if isinstance(leaf, np.ndarray) else leaf
