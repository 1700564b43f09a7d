"""The acceptance programs on a GPU, with the thresholds so low that small arrays get threads."""

import importlib
from pathlib import Path

import pytest
from devices.on_device import as_if_large, through

import plaingrad as pg
from acceptance.cases import CASES
from acceptance.checks import check_draw, check_jit

for file in sorted((Path(__file__).parents[1] / "acceptance" / "programs").glob("*.py")):
    importlib.import_module(f"acceptance.programs.{file.stem}")

pytestmark = pytest.mark.filterwarnings(
    "ignore::plaingrad.DeviceWarning", "ignore::plaingrad.FallbackWarning"
)
# Under jit they write to an array of their module, which is on the host.
WRITE_TO_THE_HOST = ["known_pitfalls_python.gradient_through_a_global_buffer"]


def each_of(cases, quick=()):
    marked = [
        pytest.param(x, marks=[] if x.name.startswith(quick) else [pytest.mark.slow]) for x in cases
    ]
    return pytest.mark.parametrize("case", marked, ids=lambda case: case.name)


def mode_of(case):
    return "native" if case.native else "auto"


@each_of(CASES, quick=("founding.", "mutation_and_views."))
def test_value_and_grad(case, cupy):
    with as_if_large():
        check_draw(
            case, through(cupy, pg.value_and_grad(case.function, case.wrt, mode=mode_of(case))), 0
        )


@each_of(
    [x for x in CASES if x.native and not x.name.startswith(("research_", *WRITE_TO_THE_HOST))]
)
def test_jit(case, cupy):
    with as_if_large():
        check_jit(case, through(cupy, pg.jit(case.function, mode="native")))
