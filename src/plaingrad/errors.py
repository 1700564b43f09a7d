"""plaingrad's own errors. Each shows the user's line, the cause and a way forward."""

from __future__ import annotations

import dis
import linecache
from types import TracebackType
from typing import NamedTuple

from plaingrad.ir import Position, current_position


class Error(Exception):
    """The base of every error that plaingrad raises on its own behalf."""

    usual_advice = ""

    def __init__(
        self, cause: str, advice: str = "", position: Position | None = None, note: str = ""
    ) -> None:
        """`note` stands beside the carets."""
        self.cause, self.advice, self.note = cause, advice, note
        self.position = position or current_position()
        super().__init__(cause, advice, self.position, note)

    def __str__(self) -> str:
        place = excerpt(self.position, self.note) if self.position else ""
        parts = [f"{self.cause}.", place, self.advice or self.usual_advice]
        return "\n\n".join(part for part in parts if part)


class CannotCompileError(Error):
    """The function is valid Python, but the compiler cannot follow it."""

    usual_advice = "To compile the function, write that step in another way, or move it outside."


class NotDifferentiableError(Error):
    """The derivative that was asked for does not exist, or is not known."""

    usual_advice = "Write that step in another way, or give it a rule with plaingrad.custom_vjp."


class InternalError(Error):
    """A fault in plaingrad itself."""


class FallbackWarning(UserWarning):
    """The function could not be compiled, so it runs more slowly in Python."""


class DeviceWarning(UserWarning):
    """A line of a function whose arrays are on a GPU runs as one thread, or on the host."""


class Slow(NamedTuple):
    """What a `DeviceWarning` says."""

    cause: str
    advice: str
    position: Position | None


def internal_error(fault: Exception) -> InternalError:
    last = innermost(fault)
    place = f" in {last.tb_frame.f_code.co_name}" if last else ""
    return InternalError(
        f"a fault in plaingrad, and not in your program, stopped the compiler "
        f"({type(fault).__name__}{place})",
        'Please report it, with the traceback that mode="native" gives. With mode="eager" the '
        "function runs without the compiler.",
    )


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement raised it, and not a slip in the code that it came from."""
    last = innermost(error)
    return (
        last is None or dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


def chain_of(error: BaseException) -> list[BaseException]:
    """It, and those that a traceback shows before it."""
    chain = [error]
    for each in chain:
        earlier = each.__cause__ or each.__context__
        if earlier is not None and not any(earlier is x for x in chain):
            chain.append(earlier)
    return chain


def innermost(error: BaseException) -> TracebackType | None:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return last


def excerpt(position: Position, note: str = "") -> str:
    lines = [f"  {position.file}:{position.line}, in {position.function}"]
    text = linecache.getline(position.file, position.line).rstrip()
    if text:
        lines.append(f"    {text.lstrip()}")
    if text and position.columns:
        # Python counts columns in bytes of UTF-8.
        start, end = (len(text.encode()[:at].decode(errors="ignore")) for at in position.columns)
        indent = len(text) - len(text.lstrip())
        lines.append(f"    {' ' * (start - indent)}{'^' * max(end - start, 1)} {note}".rstrip())
    elif note:
        lines.append(f"    ({note})")
    caller = position.caller
    while caller and len(lines) < 8:
        lines.append(f"  called from {caller.file}:{caller.line}, in {caller.function}")
        caller = caller.caller
    return "\n".join(lines)
