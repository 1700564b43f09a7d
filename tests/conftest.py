import gc
import os
import signal

import pytest
from support.agreement import forget_compiled_code

from plaingrad import ir
from plaingrad.optimize import driver

# Tests run the passes, and keep out of the user's cache. So do the processes that they start.
os.environ["PLAINGRAD_CACHE_DIR"] = ""
# A job in the background of a shell starts with Ctrl-C ignored, and the tests of it would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Every test also checks that each pass it runs leaves valid IR.
driver.OBSERVERS.append(lambda _, function: ir.verify(function))


def pytest_collection_finish():
    """The collector need not go over all the imported libraries after each compilation."""
    gc.freeze()


@pytest.fixture
def passes():
    """The IR after each pass that runs during the test."""
    forget_compiled_code()
    seen = []
    driver.OBSERVERS.append(lambda _, function: seen.append(function))
    yield seen
    driver.OBSERVERS.pop()
