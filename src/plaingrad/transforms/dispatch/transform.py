"""What a transform is: one definition, which runs on the eager tier or is staged into a program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, ClassVar, Literal

from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.records import dataclass
from plaingrad.stage import Call, History
from plaingrad.stage.moving import from_host, to_host
from plaingrad.transforms.dispatch.compiling import COMPILING
from plaingrad.transforms.dispatch.programs import Callee, Program, program_of
from plaingrad.transforms.passes.allowance import Allowance

Mode = Literal["auto", "native", "eager"]


def in_tier(function: Callee, *args: Any) -> Any:
    """Call a function of ours that needs a tier: in the one that is running, or else eagerly."""
    if DIFFERENTIATOR.get():
        return function(*args)
    args, place = to_host(args)
    found = _eager_tier()(function, args)
    return from_host(found, place) if place else found


@cache
def _eager_tier() -> Callee:
    with COMPILING:
        from plaingrad.eager import run
    return run


@dataclass(frozen=True, eq=False)
class Transform:
    """Its fields are its options. `apply` serves both tiers, and any nesting."""

    writes: ClassVar[bool] = False  # whether the function's writes reach the caller

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The transformed function, inside a tier."""
        raise NotImplementedError

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return in_tier(self.apply, function, args, kwargs)

    def program(self, request: Call, history: History, allowance: Allowance) -> Program:
        return program_of(replace(request, through=self.apply), history, allowance, self.writes)

    @cached_property
    def key(self) -> str:
        return repr(self)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transform) and self.key == other.key
