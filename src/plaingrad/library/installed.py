"""What differs between the versions of NumPy and SciPy. Each is asked, and its number is not."""

from __future__ import annotations

import ctypes
import warnings
from functools import cache
from typing import Any

import numpy as np

# CPython's flags for the classes whose instances match these patterns.
MATCHES_SEQUENCES, MATCHES_MAPPINGS = 1 << 5, 1 << 6
FLAGS_IN_CLASS = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)


def match_like(kind: type, real: type) -> None:
    """Registering it as a `Sequence` would make its subclasses match those patterns too."""
    if real.__flags__ & MATCHES_SEQUENCES:
        flags = ctypes.c_ulong.from_address(id(kind) + FLAGS_IN_CLASS)
        assert flags.value == kind.__flags__
        flags.value |= MATCHES_SEQUENCES


@cache
def eigenvalues_may_be_real() -> bool:
    return np.linalg.eigvals(np.eye(1)).dtype.kind == "f"


@cache
def cross_takes_planar_vectors() -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            np.cross([1, 0], [0, 1])
    except ValueError:
        return False
    return True


@cache
def round_copies_integers() -> bool:
    whole = np.zeros(1, int)
    return whole.round() is not whole


@cache
def count_nonzero_gives_python_int() -> bool:
    return not isinstance(np.count_nonzero([1]), np.generic)


@cache
def deficient_lstsq() -> tuple[Any, ...]:
    """Newer versions give NaN for its residuals in place of none, and NumPy's integer as rank."""
    import scipy.linalg

    return tuple(scipy.linalg.lstsq(np.zeros((2, 1)), np.ones(2)))


@cache
def comb_repeats_by_plain_comb() -> bool:
    """Older versions do, and so find no way to choose nothing from nothing."""
    import scipy.special

    return bool(scipy.special.comb(0, 0, repetition=True) == 0)
