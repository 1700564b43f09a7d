"""Runs nutpie's threads on a density, and stops them."""

from __future__ import annotations

import ctypes
import inspect
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from plaingrad.bayes.density import LEAST_SLOPE, Density, Kinds, is_numerical
from plaingrad.bayes.models import Hooks, Route, c_model, python_model, takes_c_functions
from plaingrad.bayes.space import Array, OnBoundError
from plaingrad.extras import require

HALVINGS = 60
LARGEST_FALL = 10.0  # of the log density from the start to a chain's own, for each parameter
SECONDS_TO_NOTICE = 0.05
EARLY_WINDOWS = 10, 80  # nutpie's own lengths, for its first windows of tuning and for the rest


class _Thread(threading.local):
    """Python makes a state for a foreign thread at each call and frees it afterwards, which costs
    many times a small gradient. So a chain holds on to its thread's until its last draw."""

    draws_left = 0
    is_at_level_start = False

    def hold_for(self, draws: int) -> None:
        if not self.draws_left:
            ctypes.pythonapi.PyGILState_Ensure()
        self.draws_left += draws

    def count_draw(self, is_last: bool) -> None:
        if self.draws_left:
            self.draws_left = 0 if is_last else self.draws_left - 1
            if not self.draws_left:
                ctypes.pythonapi.PyGILState_Release(0)  # PyGILState_LOCKED: nutpie has the GIL


class Chains:
    """An exception that reached nutpie would be a panic, and the other chains would go on. So one
    is kept here instead, and all chains coast on a level density until they are stopped."""

    def __init__(self, density: Density, start: Array, jitter: float, reject: Kinds) -> None:
        self._density, self._start, self._jitter, self._reject = density, start, jitter, reject
        if takes_c_functions():
            density.pin(start)
        self._at_start = density.compile_at_start(start)
        self._ones = np.ones(len(start))
        self._thread, self._is_stopped = _Thread(), False
        self._route, self._route_lock = Route(), threading.Lock()
        self.failure: tuple[BaseException, Array] | None = None
        self.rejection: BaseException | None = None  # the latest error that meant zero density

    def run(self, draws: int, tune: int, adaptation: str, **options: Any) -> Any:
        """nutpie's result. The draws that Ctrl-C prevented are NaN, or missing."""
        nutpie = require("nutpie", "bayes")

        hooks = Hooks(
            len(self._start), partial(self._begin, tune + draws), self._for_chain, self._record
        )
        pinned = self._density.pinned
        model = c_model(hooks, pinned, self._route) if pinned else python_model(hooks)
        options |= _spelled_for(nutpie.sample, adaptation)
        if adaptation == "low_rank":
            # Fewer draws than parameters show few of the correlations, and leave the paths long.
            window = np.clip(len(self._start) * 3 // 2, *EARLY_WINDOWS)
            options.setdefault("early_window_switch_freq", int(window))
        try:
            sampler = nutpie.sample(model, draws=draws, tune=tune, blocking=False, **options)
        except AttributeError as error:
            raise TypeError(f"neither sample nor nutpie has this option: {error}") from None
        with warnings.catch_warnings():
            # ArviZ takes few draws for a sign of swapped axes.
            warnings.filterwarnings("ignore", "More chains|Found chain dimension")
            return self._wait_for(sampler)

    def _wait_for(self, sampler: Any) -> Any:
        try:
            with suppress(KeyboardInterrupt):
                while not self._is_stopped:
                    with suppress(TimeoutError):
                        return sampler.wait(timeout=SECONDS_TO_NOTICE)
        except BaseException:
            self._stop()
            with suppress(Exception):
                sampler.cancel()
            raise
        self._stop()
        return sampler.abort()

    def _stop(self) -> None:
        self._is_stopped = True
        self._add_detours(1)

    def _add_detours(self, count: int) -> None:
        with self._route_lock:
            self._route.detours += count

    def _begin(self, draws: int, seed: int) -> Array:
        self._thread.hold_for(draws)
        z = self._near_start(np.random.default_rng(seed))
        if np.any(abs(self._evaluate(z)[1]) <= LEAST_SLOPE):
            self._thread.is_at_level_start = True
            self._add_detours(1)
        return z

    def _for_chain(self, z: Array) -> Any:
        if not self._thread.is_at_level_start:
            return self._evaluate(z)
        self._thread.is_at_level_start = False
        self._add_detours(-1)
        # nutpie guesses the scales from the first slopes, and a level one would seem endless.
        value, slopes = self._evaluate(z)
        return value, np.where(abs(slopes) <= LEAST_SLOPE, 1.0, slopes)

    def _evaluate(self, z: Array) -> Any:
        if self._is_stopped:
            return 0.0, self._ones
        try:
            return self._density(z)
        except OnBoundError:
            return -np.inf, self._ones
        except BaseException as error:
            if isinstance(error, self._reject) or is_numerical(error):
                self.rejection = error
                return -np.inf, self._ones
            self.failure = self.failure or (error, z)
            self._stop()
            return 0.0, self._ones

    def _record(self, z: Array) -> Array:
        is_stopped = self._is_stopped
        self._thread.count_draw(is_stopped)
        return np.full_like(z, np.nan) if is_stopped else z

    def _near_start(self, rng: np.random.Generator) -> Array:
        """The parameters' scales are not known, so the jitter shrinks until it does little harm."""
        size = len(self._start)
        least = self._at_start - LARGEST_FALL * size
        for halvings in range(HALVINGS):
            z: Array = self._start + self._jitter / 2**halvings * rng.uniform(-1, 1, size)
            value, slopes = self._evaluate(z)
            if least <= value < np.inf and np.isfinite(slopes).all():
                return z
        return self._start


def _spelled_for(sample: Callable[..., Any], adaptation: str) -> dict[str, Any]:
    """The newest nutpie for Python 3.11 has older names for these."""
    if "adaptation" in inspect.signature(sample).parameters:
        return {"adaptation": adaptation}
    return {
        "diag": {},
        "draw_diag": {"use_grad_based_mass_matrix": False},
        "low_rank": {"low_rank_modified_mass_matrix": True},
    }[adaptation]
