"""How much a derivative may keep for its way back."""

from __future__ import annotations

from plaingrad.records import dataclass


@dataclass(frozen=True)
class Allowance:
    """`depth` is how many of the outer loops of each nest are checkpointed. It starts at 0, and
    grows each time that a call would pass the budget."""

    budget: int | None
    depth: int = 0
