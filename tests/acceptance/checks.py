"""Hold a transformed program against plain Python and finite differences.

Each check sends several draws of the arguments through one transformed function, so a value
frozen in by the first call shows. For a complex argument the gradient is dL/dre + 1j * dL/dim.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from acceptance import oracle
from acceptance.cases import Case

DRAWS = 3


def check_value_and_grad(case: Case, differentiated: Callable[..., Any]) -> None:
    first = check_draw(case, differentiated, 0)
    kept = contents(first)
    for seed in range(1, DRAWS):
        check_draw(case, differentiated, seed)
    assert contents(first) == kept, "a later call overwrote an earlier gradient"


def check_jit(case: Case, compiled: Callable[..., Any]) -> None:
    """The value, and the writes to the arguments, are those of plain Python."""
    for seed in range(DRAWS):
        args = draw(case, seed)
        tolerance = 1e-4 if has_single(args) else 1e-9
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        got, want = compiled(*ours), case.function(*theirs)
        close = np.linalg.norm(got - want) <= tolerance * (np.linalg.norm(want) + 1e-3)
        assert close, f"value {got}, NumPy gives {want}"
        for path, leaf in oracle.leaves(theirs):
            same = np.allclose(oracle.at(ours, path), leaf, rtol=tolerance, equal_nan=True)
            assert same, f"argument {path} is not as Python leaves it"


def check_draw(case: Case, differentiated: Callable[..., Any], seed: int) -> dict[int, Any]:
    args, clean, spent = (draw(case, seed) for _ in range(3))
    plain = case.function(*spent)
    want_value = float(plain)
    assert np.isfinite(want_value), "the program's own value is not finite"

    value, found = differentiated(*args)
    grads = dict(zip(case.wrt, found, strict=True))
    tolerance = 1e-4 if has_single(clean) else 1e-9
    close = np.isclose(float(value), want_value, rtol=tolerance, atol=1e-12)
    assert close, f"value {value}, NumPy gives {want_value}"
    assert contents(args) == contents(clean), "an argument was changed"

    exact = dict(zip(case.wrt, case.exact(*clean), strict=True)) if case.exact else None
    rng = np.random.default_rng(seed + 1000)
    chosen = [(path, leaf) for path, leaf in oracle.leaves(clean) if path[0] in case.wrt]
    chosen = [(path, leaf) for path, leaf in chosen if oracle.is_inexact(leaf)]
    assert chosen, "the program has nothing to differentiate"
    for path, leaf in chosen:
        single = is_single(leaf) or is_single(plain)
        grad = np.asarray(oracle.at(grads, path))
        kind, wanted = (grad.shape, grad.dtype), (np.shape(leaf), np.asarray(leaf).dtype)
        assert kind == wanted, f"gradient {path} is {kind}, its argument {wanted}"
        if exact:
            want_grad = oracle.at(exact, path)
            close = np.allclose(grad, want_grad, rtol=1e-5 if single else 1e-9, atol=1e-300)
            assert close, f"gradient {path} is {grad}, exactly {want_grad}"
        else:
            way, step = oracle.direction_like(leaf, rng), 1e-3 if is_single(leaf) else 1e-6
            got = float(np.vdot(grad, way).real)
            want = oracle.slope(case.function, lambda: draw(case, seed), path, way, step)
            assert agree(got, want, want_value, single), f"slope {path} is {got}, not {want}"
    return grads


def draw(case: Case, seed: int) -> tuple[Any, ...]:
    return case.draw(np.random.default_rng(seed))


def is_single(leaf: Any) -> bool:
    return np.asarray(leaf).dtype in (np.float32, np.complex64)


def has_single(tree: Any) -> bool:
    return any(is_single(leaf) for _, leaf in oracle.leaves(tree))


def agree(got: float, want: float, value: float, single: bool) -> bool:
    relative, noise = (2e-2, 1e-3) if single else (1e-5, 1e-8)
    return bool(abs(got - want) <= relative * abs(want) + noise * (1 + abs(value)))


def contents(tree: Any) -> list[bytes]:
    return [np.asarray(leaf).tobytes() for _, leaf in oracle.leaves(tree)]
