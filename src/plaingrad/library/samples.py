"""Made-up arguments, on which NumPy or SciPy can be tried to see what it makes of a call."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.ir import Dim
from plaingrad.library.tracers import Tracer
from plaingrad.library.values import shape_of, supported


def made_up(tracer: Tracer, lengths: dict[Dim, int], rng: Any, is_sorted: bool) -> Any:
    """Small positive numbers suit most functions, and sorted ones most of the rest."""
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
