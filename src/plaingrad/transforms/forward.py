"""`jvp` and `hvp`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad.library.derivatives import differentiator
from plaingrad.library.registry import one
from plaingrad.library.values import python_type
from plaingrad.records import dataclass
from plaingrad.stage.packing import is_differentiable
from plaingrad.stage.trees import Path, item_of, laid_open, rebuilder
from plaingrad.transforms.arguments import require_variable
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Mode, Transform
from plaingrad.transforms.gradient import Gradient
from plaingrad.transforms.transformed import call_transformed, runs_inside, transformed
from plaingrad.transforms.variables import Variables


@runs_inside
def jvp(
    f: Callee, primals: Sequence[Any], tangents: Sequence[Any], *, mode: Mode = "auto"
) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative along `tangents`, by forward mode.

    Tangents have the structure of gradients. `None` holds an argument or a leaf constant.
    """
    for name, given in ("primals", primals), ("tangents", tangents):
        if not isinstance(given, tuple | list):
            raise TypeError(
                f"{name} must be a tuple with an item for each argument, such as (x,), and not "
                f"{one(python_type(given))}"
            )
    return call_transformed(_JVP, f, mode, tuple(primals), tuple(tangents))  # type: ignore[no-any-return]


@runs_inside
def hvp(f: Callee, *, mode: Mode = "auto") -> Callee:
    """A function `(x, v, *rest)` for the Hessian of `f(x, *rest)` times `v`, as SciPy's `hessp`
    wants it."""
    return transformed(_Hvp(), f, mode)


def _is_held(tangents: Any, path: Path) -> bool:
    """False where the structure is wrong, which is reported later."""
    for _, key in path:
        structure = rebuilder(tangents := laid_open(tangents))
        if structure is None or key not in structure[0]:
            return False
        tangents = item_of(tangents, key)
    # Within a nest, an integer may have a tangent that is only a copy of it.
    is_leaf = path and not isinstance(item_of(*path[-1]), list | tuple | str)
    if is_leaf and tangents is not None and (len(path) == 1 or is_differentiable(tangents)):
        require_variable(item_of(*path[-1]), path[0][1])
    return tangents is None


@dataclass(frozen=True, eq=False)
class _Jvp(Transform):
    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        primals, tangents = args
        variables = Variables(primals, lambda path: _is_held(tangents, path))
        seeds = variables.side.match(tangents, "tangents")
        found = variables.linearise(lambda own: differentiator().invoke(function, own, {}))
        slopes = found.linear.push(seeds)
        return found.result, found.results.packing.slopes(slopes)


_JVP = _Jvp()


@dataclass(frozen=True, eq=False)
class _Hvp(Transform):
    def apply(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if len(args) < 2:
            raise TypeError(
                "a Hessian-vector product takes the point and then the vector: hvp(f)(x, v)"
            )
        x, v, *rest = args
        require_variable(x, 0, function)
        variables = Variables(x)
        seeds = variables.side.match(v, "the vector")
        found = variables.linearise(lambda own: Gradient().apply(function, [own, *rest], kwargs))
        # The Hessian is symmetric, so either sweep will do.
        sweep = found.linear.pull if found.linear.is_reverse_only else found.linear.push
        return variables.side.packing.slopes(sweep(seeds))
