"""Calls from compiled code back into Python: for foreign primitives, and to answer Ctrl-C.

A call that fails leaves a reference to its exception as the one detail of the failure.
"""

from __future__ import annotations

import ctypes
import traceback
from typing import Any

from plaingrad import ops


def _take_error(address: Any) -> BaseException:
    error: BaseException = ctypes.cast(int(address), ctypes.py_object).value
    ctypes.pythonapi.Py_DecRef(ctypes.py_object(error))
    # The frames may hold arrays whose memory has been freed.
    traceback.clear_frames(error.__traceback__)
    return error


FAILED, INTERRUPTED = ops.Failure(_take_error, "callback"), ops.Failure(_take_error, "signal")
