import pytest
from devices.on_device import GPUS, cupy_for
from simulated_cupy.gpu import LOG


@pytest.fixture
def log():
    """What the simulated GPU has done during the test."""
    for entries in LOG.launches, LOG.fetched, LOG.modules:
        entries.clear()
    return LOG


@pytest.fixture(params=GPUS)
def cupy(request):
    return cupy_for(request.param)
