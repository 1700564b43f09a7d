"""Every program under programs/ is either right or refused at one of its own lines."""

import importlib
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import plaingrad as pg
from acceptance.cases import CASES
from acceptance.checks import check_draw, check_jit, check_value_and_grad

# A program's tests fail as soon as it compiles: then take it off this list.
NOT_YET_COMPILED: list[str] = []
NO_DERIVATIVE_YET: list[str] = []
# Of the research programs, only those in these files run without `-m slow`, and not all of them.
QUICK_FIELDS = ("chemistry", "earth", "economics", "fluids", "numerics", "particles", "statistics")
NOT_QUICK = (
    *("bootstrapped_yield_curve", "saving_over_a_lifetime"),
    *("planets_as_objects", "image_registration"),
)

for file in sorted(Path(__file__).with_name("programs").glob("*.py")):
    importlib.import_module(f"acceptance.programs.{file.stem}")

RESEARCH = [case for case in CASES if case.name.startswith("research_")]

each_program = pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] if case in RESEARCH else []) for case in CASES],
    ids=lambda case: case.name,
)


def mode_of(case):
    return "native" if case.native else "auto"


def expected_outcome(case):
    if case.name not in NOT_YET_COMPILED:
        return nullcontext()
    file = sys.modules[case.function.__module__].__file__
    return pytest.raises(pg.CannotCompileError, match=rf"{re.escape(file)}:\d+")


def marks_of(case):
    field, name = case.name.removeprefix("research_").split(".")
    return [] if field in QUICK_FIELDS and name not in NOT_QUICK else [pytest.mark.slow]


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=marks_of(case)) for case in RESEARCH], ids=lambda x: x.name
)
def test_one_draw_of_a_research_program(case):
    """These are long, so the other tests of them run only under `pytest -m slow`."""
    with expected_outcome(case):
        check_draw(case, pg.value_and_grad(case.function, argnums=case.wrt, mode="native"), seed=0)


@each_program
@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_value_and_grad(case):
    differentiated = pg.value_and_grad(case.function, argnums=case.wrt, mode=mode_of(case))
    with expected_outcome(case):
        check_value_and_grad(case, differentiated)


@each_program
@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
def test_jit(case):
    compiled = pg.jit(case.function, mode=mode_of(case))
    with expected_outcome(case):
        check_jit(case, compiled)


@each_program
def test_eager(case):
    is_refused = case.name in NO_DERIVATIVE_YET
    with pytest.raises(pg.NotDifferentiableError) if is_refused else nullcontext():
        check_draw(case, pg.value_and_grad(case.function, argnums=case.wrt, mode="eager"), seed=0)


def test_only_real_programs_are_excused_and_no_founding_one():
    assert set(NOT_YET_COMPILED) <= {case.name for case in CASES}
    assert not [name for name in NOT_YET_COMPILED if name.startswith("founding.")]
