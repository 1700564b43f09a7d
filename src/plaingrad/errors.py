"""plaingrad's own errors. Each shows the user's line, the cause and a way forward."""

from __future__ import annotations

import linecache
import sys
from types import FrameType

from plaingrad.ir import Position, current_position


class Error(Exception):
    """The base of every error that plaingrad raises on its own behalf."""

    def __init__(self, cause: str, advice: str = "", position: Position | None = None) -> None:
        self.cause, self.advice = cause, advice
        self.position = position or current_position()
        super().__init__(cause, advice, self.position)

    def __str__(self) -> str:
        parts = [f"{self.cause}.", _excerpt(self.position) if self.position else "", self.advice]
        return "\n\n".join(part for part in parts if part)


class CannotCompileError(Error):
    """The function is valid Python, but the compiler cannot follow it."""


class NotDifferentiableError(Error):
    """The derivative that was asked for does not exist, or is not known."""


class FallbackWarning(UserWarning):
    """The function could not be compiled, so it runs more slowly in Python."""


def user_position() -> Position | None:
    """The innermost line that Python is running outside plaingrad and NumPy."""
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in (
        "plaingrad",
        "numpy",
    ):
        frame = frame.f_back
    return frame and Position(frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno)


def _excerpt(position: Position) -> str:
    lines = [f"  {position.file}:{position.line}, in {position.function}"]
    text = linecache.getline(position.file, position.line).rstrip()
    if text:
        lines.append(f"    {text.lstrip()}")
    if text and position.columns:
        # Python counts columns in bytes of UTF-8.
        start, end = (len(text.encode()[:at].decode(errors="ignore")) for at in position.columns)
        indent = len(text) - len(text.lstrip())
        lines.append(f"    {' ' * (start - indent)}{'^' * max(end - start, 1)}")
    caller = position.caller
    while caller and len(lines) < 8:
        lines.append(f"  called from {caller.file}:{caller.line}, in {caller.function}")
        caller = caller.caller
    return "\n".join(lines)
