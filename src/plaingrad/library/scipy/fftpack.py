"""The older names of the transforms that `scipy.fft` has too."""

from __future__ import annotations

from functools import partial
from typing import Any

import scipy.fft
import scipy.fftpack

from plaingrad.library.registry import FUNCTIONS, implements
from plaingrad.library.scipy import fft  # noqa: F401 (it implements the newer ones)

for _name in "fft", "ifft", "dct", "dst":
    implements(getattr(scipy.fftpack, _name))(FUNCTIONS[getattr(scipy.fft, _name)].function)


def _over_axes(newer: Any, /, x: Any, shape: Any = None, axes: Any = None) -> Any:
    return FUNCTIONS[newer](x, shape, **({} if axes is None else {"axes": axes}))


for _name in "fft2", "ifft2", "fftn", "ifftn":
    implements(getattr(scipy.fftpack, _name))(partial(_over_axes, getattr(scipy.fft, _name)))


def _inverse(
    newer: Any, /, x: Any, type: int = 2, n: Any = None, axis: Any = -1, norm: Any = None
) -> Any:
    """Unless it is orthogonal, it is not scaled."""
    return FUNCTIONS[newer](x, type, n, axis, norm or "forward")


for _name in "idct", "idst":
    implements(getattr(scipy.fftpack, _name))(partial(_inverse, getattr(scipy.fft, _name)))
