"""Exceptions that the user raises, whose messages may hold run-time numbers."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, NoReturn

from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.stage import flow
from plaingrad.stage.context import heap

CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


@dataclass(eq=False)
class Field:
    number: Scalar | Array
    conversion: int
    spec: str


def formatted(value: Any, conversion: int, spec: str) -> str:
    return format(CONVERSIONS[conversion](value) if conversion in CONVERSIONS else value, spec)


class Text:
    """An f-string that is not known until run time. It is good only for a message."""

    def __init__(self, parts: list[str | Field]) -> None:
        self.parts = parts
        heap().adopt(self)

    def _unknown(self, *args: Any) -> NoReturn:
        raise unsupported("text that holds a run-time value, except as the message of an error")

    __bool__ = __eq__ = __hash__ = __str__ = __repr__ = __len__ = __iter__ = _unknown
    __add__ = __radd__ = __mod__ = __float__ = __getitem__ = _unknown


def text_part(value: Any, conversion: int, spec: str) -> str | Field:
    is_known = not isinstance(value, Scalar | Array)
    return formatted(value, conversion, spec) if is_known else Field(value, conversion, spec)


def raise_at_run_time(error: BaseException) -> NoReturn:
    pieces = [
        part for arg in error.args for part in (arg.parts if isinstance(arg, Text) else [arg])
    ]
    shown = [x.number if isinstance(x, Field) else x for x in pieces]
    numbers = [x for x in shown if isinstance(x, Scalar)]

    def make(*details: Any) -> BaseException:
        known = {id(x): d.item() if x.weak else d for x, d in zip(numbers, details, strict=True)}

        def render(arg: Any) -> Any:
            if isinstance(arg, Text):
                return "".join(map(render, arg.parts))
            if isinstance(arg, Field) and isinstance(arg.number, Scalar):
                return formatted(known[id(arg.number)], arg.conversion, arg.spec)
            return "<array>" if isinstance(arg, Array | Field) else known.get(id(arg), arg)

        fresh = type(error).__new__(type(error))
        fresh.__dict__.update(copy.copy(vars(error)))
        fresh.args = tuple(map(render, error.args))
        return fresh if numbers or vars(error) else _rebuilt(error, fresh)

    flow.fail(make, type(error).__name__, [x.value for x in numbers])


def _rebuilt(error: BaseException, fallback: BaseException) -> BaseException:
    """Some exceptions keep their message outside `args`, where only their own copy finds it."""
    is_builtin = type(error).__module__.partition(".")[0] in ("builtins", "numpy")
    return type(error)(*fallback.args) if is_builtin else fallback
