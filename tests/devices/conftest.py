import gc
import importlib.util

import pytest
import simulated_cupy


def _has_gpu():
    if importlib.util.find_spec("cupy") is None:
        return False
    return importlib.import_module("cupy").cuda.is_available()


@pytest.fixture
def log():
    """What the simulated GPU has done during the test."""
    for entries in (
        simulated_cupy.LOG.launches,
        simulated_cupy.LOG.fetched,
        simulated_cupy.LOG.modules,
    ):
        entries.clear()
    return simulated_cupy.LOG


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.gpu)])
def cupy(request):
    if request.param == "real" and not _has_gpu():
        pytest.skip("needs CuPy and a GPU")
    yield simulated_cupy if request.param == "simulated" else importlib.import_module("cupy")
    gc.collect(1)
    overruns, simulated_cupy.LOG.overruns = simulated_cupy.LOG.overruns, 0
    assert not overruns, "a kernel wrote outside its buffer"
