"""Every acceptance program is right on a device that NumPy cannot read, and keeps its data there.

Each test records which way its program went, as the property "way"."""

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
        kinds = pg.DeviceWarning, pg.FallbackWarning
        reasons = {str(x.message).partition("\n")[0] for x in said if x.category in kinds}
        record_property(
            "way", (sorted(reasons), {k: v for k, v in counts.items() if k not in ("bool", "int")})
        )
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
