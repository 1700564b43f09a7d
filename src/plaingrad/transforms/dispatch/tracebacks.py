"""Gives an exception the frames that it would have had in Python, and none of ours."""

from __future__ import annotations

import ast
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar, cast

from plaingrad.errors import Error, InternalError, chain_of, internal_error, is_deliberate
from plaingrad.ir import Position
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.user_code import user_position

F = TypeVar("F", bound=Callable[..., Any])
PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"


def with_user_frames(error: BaseException, position: Position | None) -> BaseException:
    """An error from a callback keeps the frames that follow ours."""
    traceback = error.__traceback__
    while traceback and _is_ours(traceback):
        traceback = traceback.tb_next
    while position:
        traceback = _entry(position, traceback)
        position = position.caller
    return error.with_traceback(traceback)


def hide_our_frames(error: BaseException) -> None:
    """After this, a bare `raise` adds no frame of its own. An error of ours that concerns no line
    of the function gets the line of the call."""
    if isinstance(error, Error) and error.position is None:
        error.position = user_position()
    for each in () if isinstance(error, InternalError) else chain_of(error):
        kept, entry = [], each.__traceback__
        while entry:
            kept += [] if _is_ours(entry) else [entry]
            entry = entry.tb_next
        shown = None
        for entry in reversed(kept):
            # Ctrl-C may come at an instruction that has no line.
            line = entry.tb_lineno or entry.tb_frame.f_code.co_firstlineno
            shown = TracebackType(shown, entry.tb_frame, entry.tb_lasti, line)
        each.__traceback__ = shown


def without_our_frames(function: F) -> F:
    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            if DIFFERENTIATOR.get() is None:  # else the transform around it will see to that
                hide_our_frames(error)
            raise

    return cast(F, public)


def _is_ours(entry: TracebackType) -> bool:
    return entry.tb_frame.f_code.co_filename.startswith(PACKAGE)


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Around a compilation. The program's own errors come only when compiled code runs, and we
    raise those about its arguments on purpose."""
    try:
        yield
    except (Error, MemoryError, RecursionError):
        raise
    except Exception as error:
        if isinstance(error, TypeError | ValueError) and is_deliberate(error):
            raise
        raise internal_error(error) from error


def _entry(position: Position, inner: TracebackType | None) -> TracebackType:
    """A frame can only be had by running code, so run some that claims to stand on that line."""
    start, end = position.columns or (-1, -1)
    tree = ast.parse("raise LookupError")
    for node in ast.walk(tree):
        vars(node).update(
            lineno=position.line, end_lineno=position.line, col_offset=start, end_col_offset=end
        )
    code = compile(tree, position.file, "exec").replace(co_name=position.function)
    try:
        exec(code, {})
    except LookupError as error:
        raised = error.__traceback__.tb_next if error.__traceback__ else None
    assert raised is not None
    return TracebackType(inner, raised.tb_frame, raised.tb_lasti, position.line)
