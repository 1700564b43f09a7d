"""Reports on a function. The work is imported only when one is asked for.

checking/, explaining/  the work of `check_grad` and of `explain`
snapshots               lets either run the function, and leave no trace
listings, sources       how either shows the user's lines
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from plaingrad.stage.moving import to_host

if TYPE_CHECKING:
    from plaingrad.reports.checking.verdicts import GradientCheck
    from plaingrad.reports.explaining.explanations import Explanation
    from plaingrad.transforms.dispatch.transform import Mode


def check_grad(
    f: Callable[..., Any],
    /,
    *args: Any,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    mode: Mode = "auto",
    rtol: float | None = None,
    atol: float = 0.0,
    seed: int = 0,
    **kwargs: Any,
) -> GradientCheck:
    """Holds the gradient of `f` at `args` against finite differences of the plain function.

    The report is true when they agree. If not, it names the entries that differ and the custom rule
    at fault, or the line where a NaN or infinity first arose.

    An entry agrees if it is within `atol + rtol * abs(entry)`, plus the error of the differences.
    `rtol` is 1e-5, or 1e-3 where there is single precision. Large arrays are checked along
    directions drawn from `seed`. Other keywords go to `f`.
    """
    from plaingrad.reports.checking.checker import check

    args, kwargs = to_host((args, kwargs))[0]
    return check(f, args, kwargs, argnums, has_aux, mode, rtol, atol, seed)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Says, line by line, what the gradient of `f` compiles to for these arguments: what is in the
    way, what is vectorised or threaded, and how many bytes are kept for the way back.

    Given what `grad`, `jit` or another transform returns, it explains that. It compiles the call
    and runs it, and then puts back whatever that changed.
    """
    from plaingrad.reports.explaining.explainer import explain_call

    return explain_call(f, *to_host((args, kwargs))[0])
