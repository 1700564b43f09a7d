"""Calls from compiled code back into Python."""

from __future__ import annotations

import ctypes
import threading

from plaingrad import ops

_raised = threading.local()


def _take_error() -> BaseException:
    error: BaseException = vars(_raised).pop("error")
    return error


FAILED = ops.Failure(_take_error, "callback")


class Callback:
    """`i32 (ptr data, i64 bytes)` at `address`, which gives 0 unless Python raised."""

    def __init__(self, message: ops.Message) -> None:
        def answer(data: int, size: int) -> int:
            try:
                message.answer((ctypes.c_char * size).from_address(data))
            except BaseException as error:
                _raised.error = error.with_traceback(None)
                return 1
            return 0

        self._function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)(answer)
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value
