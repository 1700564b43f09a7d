"""The same programs through forward mode and second derivatives, each held against the gradient."""

import copy
import importlib
from pathlib import Path

import numpy as np
import pytest

import plaingrad as pg
from acceptance import oracle
from acceptance.cases import CASES
from acceptance.checks import draw, has_single

for file in sorted(Path(__file__).with_name("programs").glob("*.py")):
    importlib.import_module(f"acceptance.programs.{file.stem}")

pytestmark = pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
SAMPLES = [case for case in CASES if not case.name.startswith("research_")]
# Not all the singular points among the pitfalls have a second derivative.
SMOOTH = [
    case for case in SAMPLES if not case.exact and not case.name.startswith("known_pitfalls.")
]


def in_both_modes(cases):
    """Compiling them all takes many minutes, so most of that is left to `pytest -m slow`."""
    params = []
    for case in cases:
        is_quick = case.name.startswith("mutation_and_views.")
        params += [
            pytest.param(case, "eager", id=f"{case.name}-eager"),
            pytest.param(
                case,
                "native" if case.native else "auto",
                id=f"{case.name}-compiled",
                marks=[] if is_quick else [pytest.mark.slow],
            ),
        ]
    return pytest.mark.parametrize(("case", "mode"), params)


def direction(case, args, grads):
    """A random tangent for each differentiated argument, and None for the others."""
    rng = np.random.default_rng(7)
    by_position = dict(zip(case.wrt, grads, strict=True))
    tangents = tuple(by_position.get(position) for position in range(len(args)))
    for path, leaf in list(oracle.leaves(tangents)):
        way = np.asarray(oracle.direction_like(leaf, rng), np.asarray(leaf).dtype)
        tangents = oracle.replaced(tangents, path, way if isinstance(leaf, np.ndarray) else way[()])
    return tangents


def moved(args, tangents, by):
    args = copy.deepcopy(args)
    for path, way in oracle.leaves(tangents):
        leaf = oracle.at(args, path)
        if isinstance(leaf, np.ndarray):
            new = leaf.copy(order="K")
            new += by * way
        else:
            new = type(leaf)(leaf + by * way)
        args = oracle.replaced(args, path, new)
    return args


def flat(tree):
    return np.concatenate([np.ravel(leaf) for _, leaf in oracle.leaves(tree)])


def assert_near(got, want, tolerance, grads):
    scale = np.linalg.norm(want) + np.linalg.norm(flat(grads))
    assert np.linalg.norm(got - want) <= tolerance * scale, f"{got}, and not {want}"


@in_both_modes(SAMPLES)
def test_forward(case, mode):
    args = draw(case, 0)
    grads = pg.grad(case.function, case.wrt, mode="eager")(*copy.deepcopy(args))
    tangents = direction(case, args, grads)
    got = pg.jvp(case.function, copy.deepcopy(args), tangents, mode=mode)[1]
    want = np.vdot(flat(grads), flat([tangents[k] for k in case.wrt])).real
    assert_near(got, want, 1e-3 if has_single(args) else 1e-8, grads)


@in_both_modes(SMOOTH)
def test_second(case, mode):
    args, gradient = draw(case, 0), pg.grad(case.function, case.wrt, mode="eager")
    grads = gradient(*copy.deepcopy(args))
    tangents = direction(case, args, grads)
    step, tolerance = (1e-3, 3e-2) if has_single(args) else (1e-6, 1e-4)
    ahead, behind = (flat(gradient(*moved(args, tangents, by))) for by in (step, -step))
    want = (ahead - behind) / (2 * step)
    forward = pg.jvp(gradient, copy.deepcopy(args), tangents, mode=mode)[1]
    assert_near(flat(forward), want, tolerance, grads)

    def of_differentiated(*chosen):
        given = dict(zip(case.wrt, chosen, strict=True))
        return gradient(*[given.get(k, arg) for k, arg in enumerate(rest)])

    rest = copy.deepcopy(args)
    pullback = pg.vjp(of_differentiated, *[rest[k] for k in case.wrt], mode=mode)[1]
    assert_near(flat(pullback(tuple(tangents[k] for k in case.wrt))), want, tolerance, grads)
