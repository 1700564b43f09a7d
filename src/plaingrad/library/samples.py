"""Made-up arguments, on which NumPy or SciPy can be tried to see what it makes of a call."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from plaingrad.ir import Dim
from plaingrad.library.tracers import Scalar, Tracer
from plaingrad.library.values import shape_of, supported


def made_up(tracer: Tracer, lengths: dict[Dim, int], rng: Any, is_sorted: bool) -> Any:
    """An array like the tracer, with `lengths` for those that are known only at run time.

    Small positive numbers suit most functions, and sorted ones most of the rest. A square matrix
    that `is_sorted` is positive definite.
    """
    shape, kind = [lengths.get(dim, dim) for dim in shape_of(tracer)], tracer.dtype.kind
    sample = np.asarray(rng.uniform(0.05, 0.95, shape))
    if is_sorted and len(shape) == 2 and shape[0] == shape[1]:
        sample = sample @ sample.T + np.eye(len(sample))
    elif is_sorted and shape:
        sample = np.sort(sample, -1)
    if kind in "iu":
        sample = 1 + 3 * sample if shape else np.asarray(5 if is_sorted else 3)
    turned = sample * (1 + 0.1j) if kind == "c" else sample > 0.5 if kind == "b" else sample
    return np.asarray(turned, supported(tracer.dtype))


def as_python_has_it(tracer: Tracer, contents: Any) -> Any:
    """The array, NumPy scalar or Python number that the tracer stands for, given an array."""
    if not isinstance(tracer, Scalar):
        return contents
    return contents.item() if tracer.weak else contents[()]


@contextmanager
def quietly() -> Iterator[None]:
    """A trial's warnings are about arguments that the user never gave."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
