import numpy as np
from numpy.testing import assert_allclose
from test_readme import run_examples


def test_the_example_of_the_bridges_is_right(tmp_path):
    found = run_examples("docs/bridges.md", tmp_path)
    peaks = [found["cool"](found["start"].copy(), 0.01 + h)["peak"] for h in (-1e-6, 1e-6)]
    assert_allclose([found["rate"].grad, found["slope"]], np.diff(peaks)[0] / 2e-6, rtol=1e-5)


def test_the_example_of_the_cluster_is_right(tmp_path):
    best = run_examples("docs/cluster.md", tmp_path)["best"]
    assert_allclose([*best["slopes"], best["offset"]], [1, -2, 3, 0.5], atol=1e-5)
