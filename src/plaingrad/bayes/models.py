"""The two ways to hand nutpie a density.

The public one takes a Python function, so the chains wait on each other for the GIL. The one that
nutpie made for PyMC takes C functions, but is private, and so is used only in the versions known.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from plaingrad.bayes.density import LEAST_SLOPE
from plaingrad.bayes.space import Array
from plaingrad.codegen.cpu import machine
from plaingrad.codegen.cpu.pinned import Pinned
from plaingrad.extras import require

POSITION = "position"  # the one variable that nutpie knows of
KNOWN_VERSIONS = ("0.16.",)
_DOUBLES = ctypes.POINTER(ctypes.c_double)
_EVALUATE = ctypes.CFUNCTYPE(None, _DOUBLES, _DOUBLES, _DOUBLES)
_RECORD = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 2, *[_DOUBLES] * 2, ctypes.c_void_p)


class Hooks(NamedTuple):
    """What nutpie calls on the threads of its chains. None may raise."""

    size: int
    begin: Callable[[int], Array]  # gives a chain's start, for a seed
    evaluate: Callable[[Array], Any]  # gives the value and the gradient
    record: Callable[[Array], Array]  # gives what is kept of a draw


class Route(ctypes.Structure):
    """The record of `logp.ll`. While there are `detours`, each call goes to `Hooks.evaluate`."""

    _fields_ = (
        ("detours", ctypes.c_int64),
        ("pinned", ctypes.c_void_p),
        ("evaluate", _EVALUATE),
        ("least_slope", ctypes.c_double),
    )


def takes_c_functions() -> bool:
    version: str = require("nutpie", "bayes").__version__
    return version.startswith(KNOWN_VERSIONS)


def python_model(hooks: Hooks) -> Any:
    return require("nutpie.compiled_pyfunc", "bayes").from_pyfunc(
        hooks.size,
        lambda: hooks.evaluate,
        lambda *_: lambda z: {POSITION: hooks.record(z)},
        [np.dtype(float)],
        [(hooks.size,)],
        [POSITION],
        make_initial_point_fn=hooks.begin,
    )


def c_model(hooks: Hooks, pinned: Pinned, route: Route) -> Any:
    shape = (hooks.size,)

    def evaluate(z: Any, gradient: Any, value: Any) -> None:
        found = hooks.evaluate(np.ctypeslib.as_array(z, shape).copy())
        value[0], np.ctypeslib.as_array(gradient, shape)[:] = found

    def record(_: int, __: int, z: Any, kept: Any, ___: Any) -> int:
        np.ctypeslib.as_array(kept, shape)[:] = hooks.record(np.ctypeslib.as_array(z, shape))
        return 0

    route.pinned, route.evaluate, route.least_slope = (
        pinned.address,
        _EVALUATE(evaluate),
        LEAST_SLOPE,
    )
    recorder = _RECORD(record)
    address = ctypes.cast(recorder, ctypes.c_void_p).value
    kind = require("nutpie.compile_pymc", "bayes").CompiledPyMCModel
    unused = dict.fromkeys(field.name for field in fields(kind))
    # The model owns all that the chains use, since they may outlive the call.
    used = {
        "compiled_logp_func": SimpleNamespace(address=_logp()),
        "compiled_expand_func": SimpleNamespace(address=address),
        "initial_point_func": hooks.begin,
        "user_data": np.frombuffer(memoryview(route), np.uint8),
        "n_expanded": hooks.size,
        "shape_info": ([POSITION], [slice(hooks.size)], [shape]),
        "logp_func": pinned,
        "expand_func": recorder,
        "dims": {},
        "_coords": {},
        "_n_dim": hooks.size,
        "_shapes": {POSITION: shape},
    }
    return kind(**unused | used)


@cache
def _logp() -> int:
    return machine.load_part(Path(__file__).with_name("logp.ll"), "full").address("plaingrad_logp")
