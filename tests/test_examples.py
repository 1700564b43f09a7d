"""Each example solves its problem. Its `main` returns how far it ended from the truth."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
LARGEST_ERROR = {
    "relax_chain": 0.005,  # height above or below the catenary
    "layered_earth": 0.1,  # relative, in the worst resistivity or thickness
    "bouncing_ball": 0.001,  # metres from the hoop
    "set_model": 0.06,  # relative to the spread of the targets
    "struct_model": 0.0,  # share of wrong answers
}


@pytest.mark.parametrize("name", LARGEST_ERROR)
def test_example_solves_its_problem(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    main = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
    assert main() <= LARGEST_ERROR[name]
