"""`match` takes the case that Python takes."""

import numpy as np
import pytest
from agreement import assert_agrees, vectors


def match_on_unlike_tuples(x):
    total = 0.0
    for v in x:
        match ("up", v) if v > 0 else ("down", v, 2.0):
            case ("up", size):
                total += size**2
            case ("down", size, weight):
                total -= np.average(x, weights=x**2 if size < -0.6 else None) * weight
    return total


@pytest.mark.parametrize("function", [match_on_unlike_tuples])
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))
