import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from agreement import assert_agrees
from numpy.testing import assert_allclose


def run_examples(page, folder):
    text = Path(__file__).parents[1].joinpath(page).read_text(encoding="utf-8")
    script = folder / "example.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), "utf-8")
    return runpy.run_path(str(script))


def test_the_example_for_a_gpu_is_right(tmp_path):
    found = run_examples("docs/gpu.md", tmp_path)
    points, forces = (np.array(found[name].tolist()) for name in ("points", "forces"))
    gaps = points[:, None] - points
    lengths = np.linalg.norm(gaps, axis=2, keepdims=True) + np.eye(len(points))[..., None]
    assert_allclose(forces, np.sum(2 * np.maximum(0.2 - lengths, 0) * gaps / lengths, 1), atol=1e-12)


def test_the_first_example_compiles_and_is_right(tmp_path):
    function = run_examples("README.md", tmp_path)["closest_approach"]
    assert_agrees(function, (np.array([4.0, 5.0]), np.array([5.0, 1.0])))


@pytest.mark.filterwarnings("error::plaingrad.FallbackWarning")
def test_the_examples_of_derivatives_compile_and_are_right(tmp_path):
    found = run_examples("docs/derivatives.md", tmp_path)
    values = [found["spread"](k, np.array([0.0, 1.0, 1.5])) for k in (1.999, 2.0, 2.001)]
    assert_allclose(found["curvature"], np.diff(values, 2)[0] / 1e-6, rtol=1e-4)
    assert_allclose(found["slope"], 2 / np.sqrt(np.pi) * np.exp(-0.25))
