"""plaingrad's own errors. Each shows the user's line, the cause and a way forward."""

from __future__ import annotations

import dis
import linecache
import sys
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

from plaingrad.ir import Position, current_position

# These parts of plaingrad stand on its public functions, and are compiled as the user's code is.
LAYERS = ("bayes", "bridges", "fitting", "nn", "optim")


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


def user_frame() -> FrameType | None:
    """The innermost frame that Python is running outside plaingrad and the libraries."""
    frame: FrameType | None = sys._getframe()
    while frame and (
        is_trusted(module := str(frame.f_globals.get("__name__")))
        or module.startswith("plaingrad.")
    ):
        frame = frame.f_back
    return frame


def user_position() -> Position | None:
    return position_of(user_frame())


def position_of(frame: FrameType | None) -> Position | None:
    if frame is None:
        return None
    line, columns = frame.f_lineno, _columns(frame.f_code, frame.f_lasti)
    return Position(frame.f_code.co_filename, frame.f_code.co_name, line, columns)


@lru_cache(maxsize=1024)
def _columns(code: CodeType, offset: int) -> tuple[int, int] | None:
    line, last_line, start, end = next(islice(code.co_positions(), max(offset, 0) // 2, None))
    return None if line != last_line or start is None or end is None else (start, end)


def is_compiler(module: str) -> bool:
    package, _, rest = module.partition(".")
    return package == "plaingrad" and rest.partition(".")[0] not in LAYERS


def is_trusted(module: str | None) -> bool:
    """Whether a module's contents are taken never to change, nor to be worth interpreting."""
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        # A user's own `signal.py` or `code.py` is not the standard library's.
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    return package in ("numpy", "scipy", "pandas") or is_compiler(module or "")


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
