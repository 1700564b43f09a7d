"""For a machine that has neither the C library nor SciPy: routines in place of their functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from plaingrad import ir, ops
from plaingrad.codegen.routines import (
    beta_function,
    entropies,
    far_angles,
    gamma_function,
    quantiles,
    reflection,
    remainder,
    trigonometric,
)
from plaingrad.codegen.routines.expansion import has_routine
from plaingrad.ir import Function, Node, Rewriter, Value
from plaingrad.ops import Elementwise
from plaingrad.ops.special import gamma, integrals, logistic

_OWN: dict[ir.Op, Callable[..., Value]] = {
    ops.fmod: remainder.fmod,
    gamma.gamma: beta_function.gamma,
    gamma.tgamma: beta_function.gamma,
    gamma.rgamma: beta_function.rgamma,
    gamma.gammasgn: beta_function.gammasgn,
    gamma.beta: beta_function.beta,
    gamma.betaln: beta_function.betaln,
    logistic.logit: entropies.logit,
    logistic.entr: entropies.entr,
    logistic.rel_entr: entropies.rel_entr,
    logistic.kl_div: entropies.kl_div,
    logistic.exprel: entropies.exprel,
    integrals.erfinv: quantiles.erfinv,
    integrals.erfcinv: quantiles.erfcinv,
    integrals.ndtri: quantiles.ndtri,
    # These five serve only the operands that the usual routines leave to a library.
    trigonometric.libm_sin: lambda x: far_angles.huge_sin_cos(x)[0],
    trigonometric.libm_cos: lambda x: far_angles.huge_sin_cos(x)[1],
    trigonometric.libm_tan: far_angles.huge_tan,
    gamma_function.libm_gammaln: reflection.reflected_gammaln,
    gamma_function.scipy_psi: reflection.reflected_psi,
}


def is_portable(op: Elementwise) -> bool:
    """Whether `op` on real floats calls no library, after `expand` and `without_libraries`."""
    return op.libm is None or has_routine(op) or op in _OWN


def without_libraries(function: Function) -> Function:
    """Runs after `expand`. A primitive that is not portable stays as it is."""
    return _Replacer().run(function) if _needs_replacing(function) else function


def _needs_replacing(function: Function) -> bool:
    return any(
        node.op in _OWN or (node.op is ir.CALL and _is_replaced(node.attrs["function"]))
        for node in function.body.walk()
    )


def _is_replaced(routine: Function) -> bool:
    return _portable_routine(routine) is not routine


@cache
def _portable_routine(routine: Function) -> Function:
    copy = without_libraries(routine)
    return routine if copy is routine else Function(f"portable_{routine.name}", copy.body)


class _Replacer(Rewriter):
    def visit(self, node: Node) -> None:
        if node.op in _OWN:
            self.new[node.result] = _OWN[node.op](*self.each(node.operands))
        elif node.op is ir.CALL:
            routine = _portable_routine(node.attrs["function"])
            self.bind(node.results, ir.call(routine, *self.each(node.operands)))
        else:
            super().visit(node)
