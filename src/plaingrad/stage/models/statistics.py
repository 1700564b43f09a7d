"""The functions of `statistics`."""

from __future__ import annotations

import math
import statistics
from typing import Any

from plaingrad.stage.values.modelling import models, refuse


@models(statistics.fmean)
def fmean(data: Any) -> Any:
    data = list(data)
    if not data:
        raise statistics.StatisticsError("fmean requires at least one data point")
    return math.fsum(data) / len(data)


@models(statistics.median)
def median(data: Any) -> Any:
    data = sorted(data)
    if not data:
        raise statistics.StatisticsError("no median for empty data")
    middle = len(data) // 2
    return data[middle] if len(data) % 2 else (data[middle - 1] + data[middle]) / 2


def _floats(data: Any, fewest: int) -> Any:
    """Of integers, `statistics` gives an integer where it can, so those are not ours to do."""
    data = list(data)
    if len(data) < fewest:
        raise statistics.StatisticsError("too few data points")
    if not isinstance(data[0], float):
        refuse("this statistic of anything but floats")
    return data


def _spread(data: Any, fewest: int) -> Any:
    data = _floats(data, fewest)
    centre = fmean(data)
    return math.fsum([(x - centre) ** 2 for x in data]) / (len(data) + 1 - fewest)


models(statistics.mean)(lambda data: fmean(_floats(data, 1)))
models(statistics.variance)(lambda data: _spread(data, 2))
models(statistics.pvariance)(lambda data: _spread(data, 1))
models(statistics.stdev)(lambda data: math.sqrt(_spread(data, 2)))
models(statistics.pstdev)(lambda data: math.sqrt(_spread(data, 1)))
