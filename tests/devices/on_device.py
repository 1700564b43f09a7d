"""Runs host-side checks on a device."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import simulated_cupy
from numpy.testing import assert_allclose

import plaingrad as pg
from plaingrad.optimize.grid import scans, spreading, stages, target
from plaingrad.placement import Place
from plaingrad.stage.moving import changed, to_host
from plaingrad.stage.trees import take_apart

GPUS = ["simulated", pytest.param("real", marks=pytest.mark.gpu)]


def cupy_for(gpu):
    if gpu == "simulated":
        return simulated_cupy
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("needs a GPU")
    return cupy


def sent(nest, cupy):
    """The arrays keep their strides, and those that share memory still do."""
    roots = {}

    def send(array):
        if type(array) is not np.ndarray or array.dtype.kind not in "biufcV":
            return array
        if not array.size:
            return cupy.empty(array.shape, array.dtype)
        root = array
        while isinstance(root.base, np.ndarray):
            root = root.base
        if id(root) not in roots:
            contents = np.frombuffer(root.tobytes("A"), np.uint8)
            roots[id(root)] = Place(cupy, 0).from_host(contents).data
        start = roots[id(root)] + (array.ctypes.data - root.ctypes.data)
        return cupy.ndarray(array.shape, array.dtype, memptr=start, strides=array.strides)

    return changed(nest, send)


def through(cupy, function):
    """`function` on the device, for a caller on the host."""

    def call(*args):
        theirs = sent(args, cupy)
        try:
            return changed(to_host(function(*theirs))[0], _as_scalar)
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
        mock.patch.multiple(scans, FEWEST_TRIPS=4, SHORTEST_PIECE=2, MOST_PIECES=3),
        mock.patch.multiple(spreading, LONGEST_UNSHARED=3, WARP=2),
        mock.patch.multiple(target, FEWEST_TRIPS=2, MOST_TERMS_IN_NESTS=8),
    ):
        yield


def assert_right(cupy, f, x, *others):
    """The value against NumPy's, and the gradient against differences along three directions."""
    value, gradient = through(cupy, pg.value_and_grad(f, mode="native"))(x, *others)
    assert_allclose(value, f(x.copy(), *others), rtol=1e-11)
    for way in np.random.default_rng(1).normal(size=(3, *x.shape)):
        ahead, behind = (f(x + step * way, *others) for step in (1e-7, -1e-7))
        noise = 1e-7 * (abs(value) + np.linalg.norm(gradient))
        assert_allclose(np.vdot(gradient, way), (ahead - behind) / 2e-7, rtol=1e-6, atol=noise)
