"""Run-time errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad.errors import CannotCompileError
from plaingrad.ir import (
    FALSE,
    FLAG,
    TRUE,
    Dim,
    Node,
    Op,
    Position,
    Type,
    Value,
    as_shape,
    as_value,
    current,
)


class Failure:
    """Makes the exception for a failed check, from the values that the check names."""

    def __init__(self, make: Callable[..., BaseException], name: str, gives_up: bool = False):
        self.make, self.name = make, name
        self.gives_up = gives_up  # Python would have carried on


class Restart(Failure):
    """Not the program's error: the call is compiled in another way, and starts again."""


OUT_OF_MEMORY = Failure(lambda size: MemoryError(f"Unable to allocate {size} bytes"), "memory")


class Failed(Exception):
    """How the interpreter and machine code say which check failed."""

    def __init__(
        self,
        failure: Failure,
        details: Sequence[Any],
        position: Position | None,
        is_out_of_turn: bool = False,
    ):
        self.failure, self.details, self.position = failure, details, position
        self.is_out_of_turn = is_out_of_turn


class Check(Op):
    """`check[failure](holds, *details)` ends the call unless `holds`. It is never dropped.
    If it is marked `in_turn`, the trips of the loops around it keep their order."""

    pure = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        assert operands[0].type == FLAG and not any(x.shape or x.is_buffer for x in operands)
        return []


CHECK = Check("check")


def check_that(holds: Value, failure: Failure, details: Sequence[Dim] = ()) -> None:
    builder, key = current(), (CHECK, holds)
    if holds is not TRUE and not builder.find(key):
        operands = [holds, *map(as_value, details)]
        builder.block.known[key] = builder.append(CHECK, operands, {"failure": failure}, [])


def assume(holds: Value) -> None:
    """Spare the current block any check of `holds`, which is the condition that it runs under."""
    block = current().block
    block.assumed.append(holds)
    block.known[CHECK, holds] = Node(CHECK, [holds], {}, [], block, None)


def check(holds: Value | bool, kind: type[Exception], message: str, *details: Dim) -> None:
    """Raise `kind(message.format(*details))` unless `holds`: now, if that is known already."""
    if holds is True or holds is TRUE:
        return
    flag, details = as_flag(holds), as_shape(details)
    failure = Failure(partial(formatted_error, kind, message), kind.__name__)
    if flag is FALSE and all(isinstance(detail, int) for detail in details):
        raise failure.make(*details)
    check_that(flag, failure, details)


def formatted_error(kind: type[Exception], message: str, *details: Any) -> Exception:
    return kind(message.format(*details))


def give_up_unless(holds: Value, cause: str, advice: str = "") -> None:
    """Mark a case in which compiled code cannot do what Python does."""
    if holds is TRUE:
        return
    position = current().position
    make = partial(CannotCompileError, cause, advice, position)
    check_that(holds, Failure(make, "give_up", gives_up=True))


def as_flag(holds: Value | bool) -> Value:
    return holds if isinstance(holds, Value) else TRUE if holds else FALSE
