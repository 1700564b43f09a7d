"""When a function of the library fails, the one that it stands for says what is wrong.

It is given the real arguments on the eager tier, and made-up ones of the same shapes while staging.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.errors import chain_of, is_deliberate
from plaingrad.library.nesting import leaves, rebuilt
from plaingrad.library.registry import ATTRIBUTES, MISTAKES, Replacement, unsupported
from plaingrad.library.samples import as_python_has_it, made_up, quietly
from plaingrad.library.tracers import Array, Tracer
from plaingrad.library.values import NUMBERS, value_of

DATA = (*NUMBERS, Array, np.ndarray, np.dtype, str, range, type, type(None), type(...))
LARGEST_MADE_UP = 1 << 22


def corrected(replacement: Replacement, args: Any, kwargs: Any, error: Exception) -> Exception:
    """What Python would raise for this call, or else `error`."""
    original = _original(replacement)
    if original is None or not all(map(_can_be_given, leaves((args, kwargs)))):
        return error
    first, last = (_outcome(original, (args, kwargs), seed) for seed in (0, 1))
    if first is None and last is None and not is_deliberate(error):
        return unsupported(f"this call of {replacement.name}")
    # A message that quotes a made-up number would mislead.
    is_sure = first is not None and type(first) is type(last) and str(first) == str(last)
    is_alike = isinstance(first, type(error)) or not isinstance(first, np.linalg.LinAlgError)
    if not isinstance(first, MISTAKES) or not (is_sure and is_alike):
        return error
    for each in chain_of(first):
        if each.__context__ is error:
            each.__context__ = error.__context__
    return first.with_traceback(None)


def _original(replacement: Replacement) -> Callable[..., Any] | None:
    owner, _, name = replacement.name.rpartition(".")
    if owner == "ndarray" and ATTRIBUTES.get(name) is not replacement:
        return lambda array, *args, **kwargs: getattr(array, name)(*args, **kwargs)
    return None if "random" in replacement.name.lower() else replacement.original


def _can_be_given(thing: Any) -> bool:
    if isinstance(thing, slice):
        return all(map(_can_be_given, (thing.start, thing.stop, thing.step)))
    if isinstance(thing, Array):
        shape = ir.static_shape(thing.region.shape)
        is_small = shape is not None and math.prod(shape) <= LARGEST_MADE_UP
        return is_small and not thing.dtype.names and thing.writeable is not None
    return isinstance(thing, DATA)


def _outcome(original: Callable[..., Any], arguments: Any, seed: int) -> Exception | None:
    rng = np.random.default_rng(seed)

    def sample(x: Any) -> Any:
        if isinstance(x, slice):
            return slice(sample(x.start), sample(x.stop), sample(x.step))
        if not isinstance(x, Tracer):
            return copy.copy(x)
        is_real = ir.current().is_eager
        found = np.array(value_of(x).data if is_real else made_up(x, {}, rng, bool(seed)))  # type: ignore[attr-defined]
        if isinstance(x, Array):
            found.flags.writeable = bool(x.writeable)
        return as_python_has_it(x, found)

    args, kwargs = rebuilt(arguments, sample)
    try:
        with quietly():
            original(*args, **kwargs)
    except Exception as error:
        return error
    return None
