"""The examples, and the one in the manual."""

import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("error::plaingrad.FallbackWarning")


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setenv("PLOTS", str(tmp_path))
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_eight_schools_has_its_published_and_its_exact_means(example):
    schools = example("eight_schools")
    assert np.all(
        abs(schools["exact_means"]() - schools["PUBLISHED"]) < 3 * schools["PUBLISHED_ERROR"]
    )
    assert schools["main"](draws=1500) < 4


@pytest.mark.parametrize(
    "sizes", [{"layers": 6, "tune": 300}, pytest.param({"layers": 20}, marks=pytest.mark.slow)]
)
def test_the_earth_posterior_converges_and_covers_the_truth(example, sizes, tmp_path):
    r_hat, deviations = example("earth_posterior")["main"](**sizes)
    assert r_hat < 1.01
    assert deviations < 3
    assert (tmp_path / "earth_posterior.png").exists()
