"""Gives an exception from compiled code the frames that it would have had in Python."""

from __future__ import annotations

import ast
from pathlib import Path
from types import TracebackType

from plaingrad.ir import Position

PACKAGE = str(Path(__file__).parents[1])


def with_user_frames(error: BaseException, position: Position | None) -> BaseException:
    """An error from a callback keeps the frames that follow ours."""
    traceback = error.__traceback__
    while traceback and str(traceback.tb_frame.f_code.co_filename).startswith(PACKAGE):
        traceback = traceback.tb_next
    while position:
        traceback = _entry(position, traceback)
        position = position.caller
    return error.with_traceback(traceback)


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
