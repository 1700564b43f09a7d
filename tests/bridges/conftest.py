import warnings

import pytest

import plaingrad as pg


@pytest.fixture(autouse=True)
def must_compile():
    warnings.simplefilter("error", pg.FallbackWarning)  # which pytest undoes


@pytest.fixture
def may_fall_back():
    warnings.simplefilter("ignore", pg.FallbackWarning)
