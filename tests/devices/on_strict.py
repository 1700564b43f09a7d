"""A device that NumPy cannot read, and a count of all that leaves it in other ways."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import array_api_strict as strict
import numpy as np

from plaingrad.placement import place_of
from plaingrad.stage import moving

DEVICE = strict.Device("device1")
PLACE = place_of(strict.zeros(1, device=DEVICE))
Array = type(strict.zeros(1))
WAYS_OUT = ("__bool__", "__int__", "__index__", "__float__", "__complex__", "__dlpack__")


def send(nest):
    return moving.from_host(nest, PLACE, np.ndarray)


def bring(nest):
    """Every array in it must be on the device."""
    found, place = moving.to_host(nest)
    assert place in (PLACE, None)
    return found


@contextmanager
def departures():
    """Counts them as "bool", "int", "float" and so on, or "array" for one that is not a scalar."""
    counts = Counter()

    def counting(method):
        def convert(self, *args, **kwargs):
            kind = str(self.dtype).rpartition(".")[2].rstrip("0123456789")
            counts["array" if self.ndim else kind] += 1
            return method(self, *args, **kwargs)

        return convert

    methods = {name: counting(getattr(Array, name)) for name in (*WAYS_OUT, "to_device")}
    with patch.multiple(Array, **methods):
        yield counts
