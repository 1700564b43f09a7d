"""Compiling does no needless work, and leaves the process as it found it."""

import gc

import numpy as np
import pytest
from support.on_ir import staged

import plaingrad as pg
from plaingrad.transforms.passes import pipeline


def test_a_function_with_nothing_to_simplify_is_copied_once(passes):
    function = staged(lambda x: np.sum(np.sin(x) * x), np.ones(100))
    pipeline.simplify(function)
    assert len(set(passes) - {function}) == 1


def test_the_collector_gets_its_thresholds_back():
    before = gc.get_threshold()
    assert pg.grad(lambda x: x * x, mode="native")(3.0) == 6.0
    with pytest.raises(pg.NotDifferentiableError):
        pg.grad(lambda x: x * np.ones(2), mode="native")(3.0)
    assert gc.get_threshold() == before
