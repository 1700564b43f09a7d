"""`vjp`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plaingrad.library.derivatives import Linear, differentiator
from plaingrad.records import dataclass
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.dispatch.transform import Mode
from plaingrad.transforms.gradient import separate_aux
from plaingrad.transforms.kept import Linearising
from plaingrad.transforms.transformed import call_transformed, runs_inside
from plaingrad.transforms.variables import Linearised, Side, Variables


@runs_inside
def vjp(f: Callee, *primals: Any, has_aux: bool = False, mode: Mode = "auto") -> tuple[Any, ...]:
    """`f(*primals)`, and its pullback: a function from a cotangent of the result to a tuple with a
    cotangent for each argument. It may be called many times, whatever has changed since.

    With `has_aux`, `f` returns `(out, aux)`, and the result is `(out, pullback, aux)`.
    """
    found, kept = call_transformed(_Vjp(bool(has_aux)), f, mode, *primals)
    pullback = kept.sweeper(_pull_with_aux if has_aux else _pull)
    return (found[0], pullback, found[1]) if has_aux else (found, pullback)


def _pull(linear: Linear, inputs: Side, results: Side, *given: Any) -> Any:
    return inputs.packing.slopes(linear.pull(results.match(_only(given), "the cotangent")))


def _pull_with_aux(linear: Linear, inputs: Side, results: Side, *given: Any) -> Any:
    return _pull(linear, inputs, results, (_only(given), None))


def _only(given: Sequence[Any]) -> Any:
    if len(given) != 1:
        raise TypeError(
            f"a pullback takes one cotangent, and was given {len(given)}. Give it the structure "
            "of the function's result: a tuple for a tuple."
        )
    return given[0]


@dataclass(frozen=True, eq=False)
class _Vjp(Linearising):
    has_aux: bool

    def linearise(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Linearised:
        def run(own: Any) -> Any:
            found = differentiator().invoke(function, own, {})
            return separate_aux(found) if self.has_aux else found

        return Variables(tuple(args)).linearise(run)
