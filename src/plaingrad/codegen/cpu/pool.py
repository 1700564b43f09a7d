"""Starts the threads of `threads.ll`, when the first kernel that can use them is linked."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from functools import cache
from pathlib import Path

from plaingrad import settings
from plaingrad.codegen.cpu import machine, stacks
from plaingrad.codegen.cpu.compiler import LOCK

MOST_THREADS = 64
_workers: list[threading.Thread] = []


@cache
def _code() -> machine.MachineCode:
    system = sys.platform == "win32"
    give_way = ctypes.windll.kernel32.SwitchToThread if system else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined,unused-ignore]
    machine.provide("plaingrad_yield", ctypes.cast(give_way, ctypes.c_void_p).value or 0)
    machine.load_runtime()
    code = machine.load_part(Path(__file__).with_name("threads.ll"))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_start_afresh)
    return code


def _call(name: str, *numbers: int) -> None:
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(numbers))
    signature(_addresses()[name])(*numbers)


@cache
def _addresses() -> dict[str, int]:
    return {x: _code().address(f"plaingrad_{x}") for x in ("work", "employ", "forget_threads")}


def employ() -> None:
    with LOCK:
        _addresses()
        helpers = min(settings.thread_count(), MOST_THREADS) - 1
        while len(_workers) < helpers:
            arguments = "work", len(_workers)
            worker = threading.Thread(target=_call, args=arguments, name="plaingrad", daemon=True)
            if not stacks.start(worker):
                break
            _workers.append(worker)
        _call("employ", min(helpers, len(_workers)))


def _start_afresh() -> None:
    _workers.clear()
    _call("forget_threads")
    employ()
