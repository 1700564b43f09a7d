"""Runs host-side checks on a device."""

import contextlib
from unittest import mock

import numpy as np

from plaingrad.optimize.grid import spreading, stages, target
from plaingrad.placement import Place
from plaingrad.stage.moving import _changed, to_host
from plaingrad.stage.trees import take_apart


def sent(nest, cupy):
    """The arrays keep their strides, and those that share memory still do."""
    roots = {}

    def send(array):
        if type(array) is not np.ndarray or array.dtype.kind not in "biufcV":
            return array
        root = array
        while isinstance(root.base, np.ndarray):
            root = root.base
        if id(root) not in roots:
            contents = np.frombuffer(root.tobytes("A"), np.uint8)
            roots[id(root)] = Place(cupy, 0).from_host(contents).data
        start = roots[id(root)] + (array.ctypes.data - root.ctypes.data) * bool(array.size)
        return cupy.ndarray(array.shape, array.dtype, memptr=start, strides=array.strides)

    return _changed(nest, send)


def through(cupy, function):
    """`function` on the device, for a caller on the host."""

    def call(*args):
        theirs = sent(args, cupy)
        try:
            return _changed(to_host(function(*theirs))[0], _as_scalar)
        finally:
            ours, back = (take_apart(x, _is_array)[1] for x in (args, to_host(theirs)[0]))
            for array, contents in zip(ours, back, strict=False):
                if array.tobytes() != contents.tobytes():
                    array[...] = contents

    return call


def _is_array(thing):
    return type(thing) is np.ndarray


def _as_scalar(thing):
    return thing[()] if _is_array(thing) and not thing.ndim else thing


@contextlib.contextmanager
def as_if_large():
    """Small arrays then get many threads, shared totals and the library's products."""
    with (
        mock.patch.multiple(stages, FEWEST_TRIPS=2, MOST_THREADS=12, FAN_IN=3, FEWEST_TERMS=2),
        mock.patch.multiple(spreading, LONGEST_UNSHARED=3, WARP=2),
        mock.patch.multiple(target, FEWEST_TRIPS=2, MOST_TERMS_IN_NESTS=8),
    ):
        yield
