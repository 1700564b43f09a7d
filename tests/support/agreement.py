"""Holds a compiled program against plain Python, and its gradient against finite differences."""

import copy

import numpy as np
from numpy.testing import assert_allclose

import plaingrad as pg
from plaingrad.transforms.dispatch import versions


def differences(function, args, position=0, step=1e-6):
    x = np.asarray(args[position])
    slopes = np.empty(x.shape)
    for index in np.ndindex(x.shape):
        values = []
        for by in step, -step:
            nudged, moved = copy.deepcopy(list(args)), x.copy()
            moved[index] += by
            nudged[position] = moved if x.ndim else float(moved)
            values.append(function(*nudged))
        slopes[index] = (values[0] - values[1]) / (2 * step)
    return slopes


def assert_agrees(function, *calls):
    """Each call is a tuple of arguments, or just the first. All use one compiled function."""
    both = pg.value_and_grad(function, mode="native")
    for args in calls:
        args = args if isinstance(args, tuple) else (args,)
        value, gradient = both(*args)
        assert_allclose(value, function(*copy.deepcopy(args)), rtol=1e-12)
        assert_allclose(gradient, differences(function, args), rtol=1e-5, atol=1e-6)


def vectors(*lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=length) for length in lengths]


def forget_compiled_code():
    versions.shared_versions.cache_clear()
