"""`jit`: the function itself, compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad.library.derivatives import differentiator
from plaingrad.records import dataclass
from plaingrad.stage.moving import call_on_host
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.transformed import Transformed, runs_inside, transformed


@runs_inside
def jit(f: Callee, *, mode: Mode = "auto") -> Callee:
    """`f`, compiled. Its writes to its arguments happen, as in Python."""
    return transformed(_Jit(), f, mode)


def is_jit(function: Any) -> bool:
    return isinstance(function, Transformed) and isinstance(function._transform, _Jit)


@dataclass(frozen=True, eq=False)
class _Jit(Transform):
    writes = True

    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return differentiator().invoke(function, args, kwargs)

    def uncompiled(self, function: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return call_on_host(function, args, kwargs)
