"""One spelling for what CuPy and the array API standard spell in two ways."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

from plaingrad.ir import DTYPES, DType
from plaingrad.placement import is_cupy

# It takes a `Namespace`, and then the operands and attributes of its primitive.
Routine = Callable[..., Sequence[Any]]
_NAMES = frozenset(dtype.name for dtype in DTYPES)


class Namespace:
    """It has the library's own functions too. CuPy has no `device`, and uses the current one.
    `dtypes` has the device's dtype for each of NumPy's, or else the widest of that kind."""

    def __init__(self, library: Any, device: Any, offered: frozenset[str]) -> None:
        self.library, self.is_cupy = library, is_cupy(library)
        self.here = {} if self.is_cupy else {"device": device}
        had = sorted((x for x in DTYPES if x.name in offered), key=lambda x: x.itemsize)
        widest = {x.kind: x for x in had}
        self.held = {x: x if x in had else widest[x.kind] for x in DTYPES if x.kind in widest}
        self.dtypes = {
            x: held if self.is_cupy else getattr(library, held.name)
            for x, held in self.held.items()
        }

    @classmethod
    def of(cls, library: Any, device: Any) -> Self:
        """What a device offers may change, as when JAX is told to use 64 bits."""
        if is_cupy(library):
            offered = _NAMES
        elif hasattr(library, "__array_namespace_info__"):
            offered = frozenset(library.__array_namespace_info__().dtypes(device=device))
        else:
            offered = frozenset(name for name in _NAMES if hasattr(library, name))
        found: Self = _made(cls, library, device, offered)  # type: ignore[arg-type]
        return found

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(self.library, name))

    def dtype_of(self, x: Any) -> DType:
        return next(self.held[dtype] for dtype, own in self.dtypes.items() if x.dtype == own)

    def kind(self, x: Any) -> str:
        return self.dtype_of(x).kind

    def cast(self, x: Any, dtype: Any) -> Any:
        if x.dtype == dtype:
            return x
        return x.astype(dtype) if self.is_cupy else self.library.astype(x, dtype)

    def filled(self, shape: Sequence[int], fill: Any, dtype: Any) -> Any:
        return self.library.full(tuple(map(int, shape)), fill, dtype=dtype, **self.here)

    def count(self, length: int) -> Any:
        return self.library.arange(length, **self.here)

    def join(self, parts: Sequence[Any], axis: int) -> Any:
        join = self.library.concatenate if self.is_cupy else self.library.concat
        return join(list(parts), axis=axis)

    def stable_order(self, x: Any) -> Any:
        """Along the last axis, of real numbers among which is neither NaN nor -0."""
        options = {"kind": "stable"} if self.is_cupy else {"stable": True}
        return self.library.argsort(x, axis=-1, **options)

    def transposed(self, a: Any) -> Any:
        return self.library.swapaxes(a, -1, -2) if self.is_cupy else a.mT

    def conjugate(self, x: Any) -> Any:
        return self.library.conj(x) if self.kind(x) == "c" else x

    def adjoint(self, a: Any) -> Any:
        return self.conjugate(self.transposed(a))

    def height(self, n: int) -> Any:
        """How far each element of a square matrix is above the diagonal."""
        return self.count(n)[None, :] - self.count(n)[:, None]

    def unit(self, a: Any) -> Any:
        """Identity matrices, in the shape of a."""
        return self.broadcast_to(self.cast(self.height(a.shape[-1]) == 0, a.dtype), a.shape)

    def diagonals(self, a: Any) -> Any:
        if self.is_cupy:
            return self.library.diagonal(a, axis1=-2, axis2=-1)
        return self.library.linalg.diagonal(a)

    def singular_values(self, a: Any) -> Any:
        linalg = self.library.linalg
        return linalg.svd(a, compute_uv=False) if self.is_cupy else linalg.svdvals(a)


@cache
def _made(kind: Any, library: Any, device: Any, offered: frozenset[str]) -> Any:
    return kind(library, device, offered)
