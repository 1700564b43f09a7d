"""How much stack this thread has, and threads with plenty."""

from __future__ import annotations

import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
SCANT_BYTES, AMPLE_BYTES = 4 * 2**20, 16 * 2**20
_thread = threading.local()


def bounds() -> tuple[int, int]:
    """The lowest address of this thread's stack and its size, or zeros if nothing tells."""
    if not hasattr(_thread, "bounds"):
        try:
            _thread.bounds = _ask_system()
        except (AttributeError, OSError):
            _thread.bounds = 0, 0
    return _thread.bounds  # type: ignore[no-any-return]


def _ask_system() -> tuple[int, int]:
    low, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "win32":
        high = ctypes.c_size_t()
        ctypes.windll.kernel32.GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(high))
        return low.value, high.value - low.value
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        top, extent = libc.pthread_get_stackaddr_np, libc.pthread_get_stacksize_np
        top.restype = extent.restype = ctypes.c_size_t
        return top(thread) - extent(thread), extent(thread)
    attributes = (ctypes.c_int64 * 32)()
    if libc.pthread_getattr_np(thread, attributes):
        return 0, 0
    libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
    libc.pthread_attr_destroy(attributes)
    return low.value, size.value


def with_ample_stack(work: Callable[[], T]) -> T:
    return in_helper_thread(work) if 0 < bounds()[1] < SCANT_BYTES else work()


def start(thread: threading.Thread) -> bool:
    """With an ample stack. False if no more threads can be had."""
    usual = threading.stack_size(AMPLE_BYTES)
    try:
        thread.start()
    except RuntimeError:
        return False
    finally:
        threading.stack_size(usual)
    return True


def in_helper_thread(work: Callable[[], T]) -> T:
    """The wait for it can be interrupted. The work then goes on, and Python's exit waits for it."""
    outcome: dict[str, Any] = {}
    ended = threading.Event()

    def run() -> None:
        try:
            outcome["result"] = work()
        except BaseException as error:
            outcome["error"] = error
        ended.set()

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], name="plaingrad")
    if not start(thread):
        run()
    # Before Python 3.13, an interrupted `join` would take the thread for ended.
    ended.wait()
    if thread.ident:
        thread.join()
    if "error" in outcome:
        raise outcome.pop("error")
    return outcome["result"]  # type: ignore[no-any-return]
