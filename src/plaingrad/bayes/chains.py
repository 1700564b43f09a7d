"""Runs nutpie's threads on a density, and stops them."""

from __future__ import annotations

import ctypes
import inspect
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from plaingrad.bayes.density import LEAST_SLOPE, Density, Kinds, is_numerical
from plaingrad.bayes.space import Array, OnBoundError
from plaingrad.extras import require

POSITION = "position"  # the one variable that nutpie knows of
HALVINGS = 60
LARGEST_FALL = 10.0  # of the log density from the start to a chain's own, for each parameter
SECONDS_TO_NOTICE = 0.05
EARLY_WINDOWS = 10, 80  # nutpie's own lengths, for its first windows of tuning and for the rest


class _Thread(threading.local):
    """Python makes a state for a foreign thread at each call and frees it afterwards, which costs
    many times a small gradient. So a chain holds on to its thread's until its last draw."""

    draws_left = 0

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
        self._at_start = density.compile_at_start(start)
        self._ones = np.ones(len(start))
        self._thread, self._is_stopped = _Thread(), False
        self.failure: tuple[BaseException, Array] | None = None
        self.rejection: BaseException | None = None  # the latest error that meant zero density

    def run(self, draws: int, tune: int, adaptation: str, **options: Any) -> Any:
        """nutpie's result. The draws that Ctrl-C prevented are NaN, or missing."""
        nutpie = require("nutpie", "bayes")

        def begin(seed: int) -> Array:
            self._thread.hold_for(tune + draws)
            return self._near_start(np.random.default_rng(seed))

        model = require("nutpie.compiled_pyfunc", "bayes").from_pyfunc(
            len(self._start),
            self._for_one_chain,
            lambda *_: self._record,
            [np.dtype(float)],
            [self._start.shape],
            [POSITION],
            make_initial_point_fn=begin,
        )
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
            self._is_stopped = True
            with suppress(Exception):
                sampler.cancel()
            raise
        self._is_stopped = True
        return sampler.abort()

    def _for_one_chain(self) -> Callable[[Array], Any]:
        is_first = True

        def evaluate(z: Array) -> Any:
            nonlocal is_first
            if not is_first:
                return self._evaluate(z)
            # nutpie guesses the scales from the first slopes, and a level one would seem endless.
            is_first, (value, slopes) = False, self._evaluate(z)
            return value, np.where(abs(slopes) <= LEAST_SLOPE, 1.0, slopes)

        return evaluate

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
            self.failure, self._is_stopped = self.failure or (error, z), True
            return 0.0, self._ones

    def _record(self, z: Array) -> dict[str, Array]:
        is_stopped = self._is_stopped
        self._thread.count_draw(is_stopped)
        return {POSITION: np.full_like(z, np.nan) if is_stopped else z}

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
