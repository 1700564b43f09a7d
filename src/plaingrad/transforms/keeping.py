"""How much a derivative may keep for its way back."""

from __future__ import annotations

from dataclasses import dataclass

from plaingrad import derive
from plaingrad.ir import Function
from plaingrad.transforms import derivation
from plaingrad.transforms.derivation import Question


@dataclass(frozen=True)
class Allowance:
    budget: int | None
    depth: int = 0


def linearise(function: Function, question: Question, allowance: Allowance) -> derive.Split:
    return derivation.separated(derivation.pooled(function, question), question)
