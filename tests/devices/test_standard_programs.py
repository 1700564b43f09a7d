"""Every acceptance program is right on a device that NumPy cannot read, and keeps its data there.
Only flags and integers may leave it, and results that are numbers of Python."""

import warnings

import numpy as np
import pytest
from devices.on_strict import bring, departures, send

import plaingrad as pg
from acceptance import checks, oracle
from acceptance.test_programs import CASES
from plaingrad.stage.moving import to_host

QUICK = ("numpy_library.",)
# The standard's arrays have no layout, so they pass for C-ordered ones.
NEEDS_LAYOUT = ("mutation_and_views.fortran_reversed_and_read_only_inputs",)
# It writes to a global array, which is on the host.
FALL_BACK = ("known_pitfalls_python.gradient_through_a_global_buffer",)
# They need a rare special function, a solver of SciPy's, an exact sum, or the bits of a float.
USE_THE_HOST = (
    "numpy_library.compiled_library_called_on_constants_in_a_loop",
    "numpy_library.log_densities_from_scipy_stats",
    "numpy_library.matrix_exponential_and_lu",
    "numpy_library.special_functions",
    "numpy_library.triangular_banded_and_cholesky_solves",
    "research_earth.ocean_warming_fit",
    "research_earth.wind_turbine_power",
    "research_economics.garch_with_leverage",
    "research_finance_control.active_suspension_lqg",
    "research_fluids.heat_through_a_wall",
    "research_laboratory.batch_reactor_arrhenius",
    "research_series_and_sound.matched_field_mismatch",
    "research_structures.kriging_restricted_likelihood",
)

each_program = pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=[] if case.name.startswith(QUICK) else [pytest.mark.slow])
        for case in CASES
        if case.name not in NEEDS_LAYOUT
    ],
    ids=lambda case: case.name,
)


@pytest.fixture
def on_device(case, record_property):
    def call(function, args):
        """Gives the result, and the arguments as it leaves them."""
        sent = send(args)
        if to_host(sent)[1] is None:
            pytest.skip("it takes no arrays")
        with warnings.catch_warnings(record=True) as said, departures() as counts:
            warnings.simplefilter("always")
            found = function(*sent)
        kinds = {x.category for x in said}
        record_property("warnings", sorted({str(x.message).partition("\n")[0] for x in said}))
        assert pg.FallbackWarning not in kinds or not case.native or case.name in FALL_BACK
        assert pg.DeviceWarning not in kinds or case.name in USE_THE_HOST
        if not kinds & {pg.DeviceWarning, pg.FallbackWarning}:
            leaves = oracle.leaves((found, sent))
            handed_out = sum(type(leaf) in (float, complex) for _, leaf in leaves)
            assert not counts["array"] and counts["float"] + counts["complex"] <= handed_out
        return bring((found, sent))

    return call


@each_program
def test_value_and_grad(case, on_device):
    differentiated = pg.value_and_grad(case.function, argnums=case.wrt)

    def call(*args):
        found, after = on_device(differentiated, args)
        assert checks.contents(after) == checks.contents(args), "an argument was changed"
        return found

    checks.check_draw(case, call, seed=0)


@each_program
def test_jit(case, on_device):
    theirs = checks.draw(case, 0)
    found, ours = on_device(pg.jit(case.function), checks.draw(case, 0))
    tolerance = 1e-4 if checks.has_single(theirs) else 1e-9
    assert np.isclose(found, case.function(*theirs), rtol=tolerance, atol=tolerance * 1e-3)
    for path, leaf in oracle.leaves(theirs):
        assert np.allclose(oracle.at(ours, path), leaf, rtol=tolerance, equal_nan=True), path
