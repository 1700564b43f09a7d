"""Holds everything that can run a program against everything else."""

import itertools
import linecache
import os
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose

import plaingrad as pg

_numbers = itertools.count()
WRT = (0, 1, 2)


def function_of(program):
    name, source, names = f"<fuzzed {next(_numbers)}>", program.source, {"__name__": "fuzzed"}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names)
    return names["f"]


def arguments(program, way=None, by=0.0, growth=0):
    """Fresh ones, since a program writes to them."""
    rng, n = np.random.default_rng(program.seed), program.length + growth
    step = -2 if program.layout == "strided" else 1
    x, m = rng.normal(size=2 * n)[::step][:n], rng.normal(size=(2 * n, 2))[::step][:n]
    m = np.asfortranarray(m) if program.layout == "fortran" else m
    s, store, start = rng.normal(), rng.normal(size=2 * n + 1), program.overlap
    if way is not None:
        x += by * way[0]
        m += by * way[1]
        s += by * float(way[2])
    other = store[n + 1 :] if start is None else store[start : start + n]
    return x, m, s, store[:n], other, 5 + program.seed % 3 + growth


def inner(ones, others):
    return sum(np.vdot(one, other) for one, other in zip(ones, others, strict=True))


class Trial:
    """Each check raises `pg.CannotCompileError` if the compiler refuses the program."""

    def __init__(self, program):
        self.program, self.f = program, function_of(program)
        self.tolerance = 1e-3 if program.has_single else 1e-8
        rng = np.random.default_rng(program.seed + 1)
        self.way = tuple(rng.normal(size=np.shape(x))[()] for x in self.args()[:3])
        self.value = self.f(*self.args())
        found, self.gradient = pg.value_and_grad(self.f, WRT, mode="eager")(*self.args())
        self.scale = 1 + abs(self.value) + np.sqrt(inner(self.gradient, self.gradient))
        self.assert_near([found], [self.value])

    def args(self, by=0.0, growth=0):
        return arguments(self.program, self.way if by else None, by, growth)

    def assert_near(self, found, expected, scale=None):
        for one, other in zip(found, expected, strict=True):
            assert_allclose(one, other, rtol=0, atol=self.tolerance * (scale or self.scale))

    def differences(self):
        """Where two steps disagree there is a kink, or too much curvature to tell."""
        wide, narrow = (
            (self.f(*self.args(h)) - self.f(*self.args(-h))) / (2 * h) for h in (1e-5, 1e-6)
        )
        ahead = (self.f(*self.args(1e-7)) - self.value) / 1e-7
        is_smooth = (
            abs(wide - narrow) < 1e-6 * self.scale and abs(ahead - narrow) < 1e-4 * self.scale
        )
        if is_smooth and not self.program.has_single:
            assert_allclose(inner(self.gradient, self.way), narrow, atol=1e-5 * self.scale)

    def jit(self):
        compiled = pg.jit(self.f, mode="native")
        for growth in 0, 2:
            ours, theirs = self.args(growth=growth), self.args(growth=growth)
            self.assert_near([compiled(*ours), *ours], [self.f(*theirs), *theirs])

    def reverse(self):
        args = self.args()
        value, gradient = pg.value_and_grad(self.f, WRT, mode="native")(*args)
        self.assert_near([value, *gradient, *args], [self.value, *self.gradient, *self.args()])

    def other_sizes(self):
        for growth in 1, 2:
            native, eager = (
                pg.grad(self.f, WRT, mode=mode)(*self.args(growth=growth))
                for mode in ("native", "eager")
            )
            self.assert_near(native, eager, 1 + np.sqrt(inner(eager, eager)))

    def forward(self):
        for mode in "native", "eager":
            found = pg.jvp(self.f, self.args(), (*self.way, None, None, None), mode=mode)
            self.assert_near(found, [self.value, inner(self.gradient, self.way)])

    def one_input(self):
        self.assert_near([pg.grad(self.f, 2, mode="native")(*self.args())], self.gradient[2:])

    def sweeps(self):
        self.assert_near(
            pg.jacobian(self.f, WRT, "forward", mode="native")(*self.args()), self.gradient
        )

    def pullback(self):
        *variables, given, other, count = self.args()
        f = self.f
        pullback = pg.vjp(lambda *own: f(*own, given, other, count), *variables, mode="native")[1]
        given[:] = variables[0][:] = variables[1][:] = np.nan
        for _ in range(2):
            self.assert_near(pullback(1.0), self.gradient)

    def little_memory(self):
        with mock.patch.dict(os.environ, PLAINGRAD_MEMORY="200"):
            self.reverse()

    def second(self):
        gradient, tangents = pg.grad(self.f, WRT), (*self.way, None, None, None)
        native, eager = (
            pg.jvp(gradient, self.args(), tangents, mode=x)[1] for x in ("native", "eager")
        )
        self.assert_near(native, eager, self.scale + np.sqrt(inner(eager, eager)))

    def second_in_reverse(self):
        gradient, way = pg.grad(self.f, WRT), self.way

        def slope(*args):
            found = gradient(*args)
            return np.sum(found[0] * way[0]) + np.sum(found[1] * way[1]) + found[2] * way[2]

        native = pg.grad(slope, WRT, mode="native")(*self.args())
        eager = pg.jvp(gradient, self.args(), (*way, None, None, None), mode="eager")[1]
        self.assert_near(native, eager, self.scale + np.sqrt(inner(eager, eager)))


CHECKS = [
    *("reverse", "jit", "forward", "other_sizes", "one_input", "sweeps", "pullback"),
    *("little_memory", "second", "second_in_reverse"),
]


def check(program, name):
    """Says whether the program compiled."""
    trial = Trial(program)
    trial.differences()
    try:
        getattr(trial, name)()
    except pg.CannotCompileError:
        return False
    return True
