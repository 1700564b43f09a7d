"""Tells the user's code from ours and the libraries', and finds the line of it that is running."""

from __future__ import annotations

import sys
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType

from plaingrad.ir import Position

# These parts of plaingrad stand on its public functions, and are compiled as the user's code is.
LAYERS = ("bayes", "bridges", "fitting", "nn", "optim")


def user_frame(skipping: str = "") -> FrameType | None:
    """The innermost frame outside plaingrad, the libraries and the package `skipping`."""
    frame: FrameType | None = sys._getframe()
    while frame and (
        is_trusted(module := str(frame.f_globals.get("__name__")))
        or module.partition(".")[0] in ("plaingrad", skipping)
    ):
        frame = frame.f_back
    return frame


def user_position(skipping: str = "") -> Position | None:
    return position_of(user_frame(skipping))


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
