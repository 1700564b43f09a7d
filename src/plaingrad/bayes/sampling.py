"""`sample`: checks what it is given, and makes ArviZ's result of nutpie's."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from plaingrad.bayes.chains import Chains
from plaingrad.bayes.density import Density, Kinds, Mode
from plaingrad.bayes.models import POSITION
from plaingrad.bayes.space import Space
from plaingrad.bayes.variables import Dims, Variables
from plaingrad.bounds import flat_bounds
from plaingrad.extras import require
from plaingrad.nests import Nest, ravel, stray_integers

Adaptation = Literal["diag", "draw_diag", "low_rank"]
# These options of nutpie's would bypass the way back from its positions to the parameters.
NOT_PASSED_ON = "blocking", "init_mean", "return_raw_trace", "transform_adapt", "zarr_store"


class DivergenceWarning(UserWarning):
    """Some trajectories diverged after tuning, so the draws may miss a part of the posterior."""


def sample(
    log_density: Callable[..., Any],
    start: Any,
    args: Any = (),
    bounds: Any = None,
    draws: int = 1000,
    chains: int = 4,
    seed: int | np.random.Generator | None = None,
    *,
    tune: int = 1000,
    target_accept: float = 0.8,
    adaptation: Adaptation = "diag",
    jitter: float = 1.0,
    reject: Kinds = (),
    cores: int | None = None,
    progress_bar: bool = True,
    save_warmup: bool = False,
    dims: Dims | None = None,
    coords: Mapping[str, Any] | None = None,
    mode: Mode = "auto",
    **options: Any,
) -> Any:
    """Draws from the density `exp(log_density(parameters, *args))`, by nutpie's NUTS.

    The result is ArviZ's `InferenceData`, or with ArviZ 1 a `DataTree`. Its `posterior` has a
    variable for each key or field of `start`, or `x` for a bare array or number. Divergences are
    in `sample_stats.diverging`, and give a `DivergenceWarning`. Ctrl-C gives the draws so far.

    Args:
        log_density: Need not be normalised. Where it is `-inf` or NaN, or raises an
            `ArithmeticError`, a `LinAlgError` or a `math` domain error, the density is zero.
        start: Any nest that `grad` takes, strictly inside the bounds and with a finite density.
        args: Further arguments. Anything but a tuple is one argument.
        bounds: Like `start`, with `(low, high)` for a leaf or a branch and None for no limit. A
            dict may name only some keys or fields. Do not add Jacobian terms for these.
        draws: How many are kept of each chain.
        chains: How many chains.
        seed: The same one gives the same draws, whatever `cores` is.
        tune: How many draws of each chain go before those, to adapt the sampler.
        target_accept: Nearer to 1 gives shorter steps, and fewer divergences.
        adaptation: The mass matrix. "diag" is diagonal, from draws and gradients, and "draw_diag"
            from draws alone. "low_rank" also learns the strongest correlations.
        jitter: The farthest that a chain starts from `start`, in each parameter, or in its log
            or logit if it has bounds. It shrinks where the density would fall steeply.
        reject: More kinds of exception that mean zero density. Any other is raised.
        cores: How many chains run at once. By default, as many as there are cores.
        progress_bar: Whether to show one, in a terminal or a notebook.
        save_warmup: Whether to keep the draws of tuning, as `warmup_posterior`.
        dims: Names for the axes of variables, such as `{"theta": ["school"]}`.
        coords: Labels along those axes, such as `{"school": ["A", "B"]}`.
        mode: As for `grad`.
        **options: For `nutpie.sample`, such as `maxdepth` or `store_divergences`.
    """
    require("nutpie", "bayes")
    if not callable(log_density):
        raise TypeError(f"log_density must be a function, not {type(log_density).__name__}")
    _require_counts(draws=draws, chains=chains, tune=tune, cores=1 if cores is None else cores)
    _require_settings(target_accept, adaptation, jitter, reject, options)
    vector = ravel(Nest(start).leaves)
    if not vector.size:
        raise TypeError("start has no floats in it to sample. Write 1.0 for 1, or astype(float).")
    if integers := list(stray_integers(start)):
        warnings.warn(
            f"the integers in start are held constant: {', '.join(integers)}. Write 1.0 for 1 "
            "to sample one, and pass constants in args.",
            stacklevel=2,
        )
    variables, space = (
        Variables(start, dims or {}, coords or {}),
        Space(*flat_bounds(start, bounds)),
    )
    position = space.position_of(vector, variables.label)
    density = Density(log_density, start, args if isinstance(args, tuple) else (args,), space, mode)
    runner = Chains(density, position, jitter, reject)
    result = runner.run(
        draws,
        tune,
        adaptation,
        chains=chains,
        cores=cores,
        seed=int(np.random.default_rng(seed).integers(2**63)),
        target_accept=target_accept,
        progress_bar=progress_bar,
        save_warmup=save_warmup,
        **options,
    )
    if runner.failure:
        error, position = runner.failure
        error.add_note(
            f"This happened while sampling, at {variables.describe(space.constrain(position)[0])}."
            "\nIf the density is zero there, give bounds, return -inf, or pass "
            f"reject={type(error).__name__}."
        )
        raise error
    result = _without_gaps(result, chains * draws)
    for group in ["posterior", "warmup_posterior"][: 1 + bool(save_warmup)]:
        named = variables.dataset(space.constrain(result[group][POSITION].values)[0])
        result[group] = named.assign_attrs(result[group].attrs)
    _warn_of_divergences(result["sample_stats"]["diverging"].values, runner.rejection)
    return result


def _require_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral):
            raise TypeError(f"{name} must be an integer, not {count!r}")
        if int(count) < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")


def _require_settings(
    target_accept: float, adaptation: str, jitter: float, reject: Any, options: dict[str, Any]
) -> None:
    if not 0 < target_accept < 1:
        raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept}")
    if adaptation not in get_args(Adaptation):
        raise ValueError(f"adaptation must be one of {get_args(Adaptation)}, not {adaptation!r}")
    if not 0 <= jitter < np.inf:
        raise ValueError(f"jitter must be a finite number from 0 up, not {jitter}")
    kinds = reject if isinstance(reject, tuple) else (reject,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise TypeError(f"reject must be a class of exceptions or a tuple of them, not {reject!r}")
    for name in [name for name in NOT_PASSED_ON if name in options][:1]:
        raise TypeError(f"sample does not take nutpie's option {name}")


def _without_gaps(result: Any, wanted: int) -> Any:
    """After Ctrl-C the chains have unlike lengths. This keeps the largest block that is whole."""
    positions = (
        result["posterior"][POSITION].values if "posterior" in result else np.empty((0,) * 3)
    )
    lengths = np.isfinite(positions[..., 0]).sum(axis=1)
    if lengths.sum() == wanted:
        return result
    if not lengths.any():
        raise KeyboardInterrupt
    length = max(lengths, key=lambda length: length * np.sum(lengths >= length))
    kept = np.flatnonzero(lengths >= length)
    for group in list(result):
        draws = slice(None if group.startswith("warmup") else length)
        whole = result[group].to_dataset() if hasattr(result, "children") else result[group]
        part = whole.isel(chain=kept, draw=draws)
        result[group] = part.assign_coords(chain=np.arange(len(kept)))
    warnings.warn(
        f"sampling was interrupted, and gives {length} draws of {len(kept)} of the chains",
        stacklevel=3,
    )
    return result


def _warn_of_divergences(diverging: Any, rejection: BaseException | None) -> None:
    if not diverging.any():
        return
    message = (
        f"{diverging.sum()} of the {diverging.size} draws after tuning ended in a divergence, and "
        "sample_stats.diverging marks them. Raise target_accept, or reparameterise the model. "
        "Meeting zero density counts as a divergence too: declare such limits in bounds."
    )
    if rejection:
        place = traceback.extract_tb(rejection.__traceback__)[-1]
        message += (
            f" Zero density was assumed for {rejection!r}, at {place.filename}:{place.lineno}."
        )
    warnings.warn(message, DivergenceWarning, stacklevel=3)
