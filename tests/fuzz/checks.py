"""Holds everything that can run a program against everything else."""

import contextlib
import dataclasses
import functools
import itertools
import linecache
import os
import warnings
from unittest import mock

import numpy as np
import pytest
import simulated_cupy
from devices import on_device
from fuzz.interpreting import compilations, run_program
from numpy.testing import assert_allclose
from support.agreement import forget_compiled_code

import plaingrad as pg
from plaingrad.optimize import nests, products, schedules, siblings, threads, wavefronts

_numbers = itertools.count()
WRT = (0, 1, 2)
STEPS = (-1e-7, -3e-8, 3e-8, 1e-7)
# How often each of the compiled transforms is drawn.
CHECKS = {"reverse": 24, "jit": 8, "forward": 6, "other_sizes": 3, "one_input": 2, "sweeps": 2}
CHECKS |= {"pullback": 2, "little_memory": 1, "second": 2, "second_in_reverse": 1}
CHECKS |= {"reverse_on_gpu": 3, "jit_on_gpu": 1}
COMPILED, RAISED, REFUSED = "compiled", "raised", "refused"
# Set aside: before any check, or because rounding explains why one failed.
UNSTABLE, NOISY = "unstable", "noisy"


def function_of(program):
    name, source, names = f"<fuzzed {next(_numbers)}>", program.source, {"__name__": "fuzzed"}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names)
    return names["f"]


def inner(ones, others):
    return sum(np.vdot(one, other) for one, other in zip(ones, others, strict=True))


def size_of(parts):
    return 1 + np.sqrt(inner(parts, parts))


def _off_by(steps, function):
    """`function`, with an error of so many steps in the last place."""

    def rounded(*args, **kwargs):
        found = function(*args, **kwargs)
        found *= 1 + steps * np.finfo(found.dtype).eps
        return found

    return rounded


class Trial:
    """Each check raises `pg.CannotCompileError` if the compiler refuses the program."""

    def __init__(self, program):
        self.program, self.f = program, function_of(program)
        self.tolerance = 1e-4 if program.has_single else 1e-9
        rng = np.random.default_rng(program.seed + 1)
        ways = [rng.normal(size=np.shape(x)) for x in program.arguments()[:3]]
        self.way = ways[0].astype(program.real), ways[1].astype(program.real), float(ways[2])
        self.tangents = (*self.way, None, None, None)

    def args(self, by=0.0, growth=0):
        args = self.program.arguments(growth)
        for k, way in enumerate(self.way if by else ()):
            args[k] += by * way
        return args

    def nudged(self, rng, steps, growth=0):
        """The arguments, with each element moved by one of these steps in its last place."""
        args = self.args(growth=growth)
        for k in WRT:
            unit = np.finfo(np.asarray(args[k]).dtype).eps
            args[k] *= 1 + unit * rng.choice(steps, np.shape(args[k]))
        return args

    def assert_near(self, found, expected, scale=None):
        for one, other in zip(found, expected, strict=True):
            assert np.shape(one) == np.shape(other)
            assert_allclose(one, other, rtol=0, atol=self.tolerance * (scale or self.scale))

    def eagerly(self):
        """The eager tier against NumPy, and its two modes against each other and differences."""
        self.value = self.f(*self.args())
        found, self.gradient = pg.value_and_grad(self.f, WRT, mode="eager")(*self.args())
        self.scale = abs(self.value) + size_of(self.gradient)
        self.slope = inner(self.gradient, self.way)
        ahead = pg.jvp(self.f, self.args(), self.tangents, mode="eager")
        self.assert_near([found, *ahead], [self.value, self.value, self.slope])
        if not self.program.has_single:
            self._differences()

    def _differences(self):
        """Where two steps or two sides disagree there is a kink, or too much curvature to tell."""
        wide, narrow = (
            (self.f(*self.args(h)) - self.f(*self.args(-h))) / (2 * h) for h in (1e-5, 1e-6)
        )
        ahead = (self.f(*self.args(1e-7)) - self.value) / 1e-7
        tolerance = 1e-5 * self.scale
        is_clear = abs(wide - narrow) < tolerance / 100 and abs(ahead - narrow) < tolerance
        if is_clear and not abs(self.slope - narrow) <= tolerance:
            # Every step passes over a ripple such as `cos(1e9 * x)`, but the slope shows it.
            near = [pg.jvp(self.f, self.args(h), self.tangents, mode="eager")[1] for h in STEPS]
            assert np.ptp([self.slope, *near]) > tolerance, f"{self.slope} is not {narrow}"

    def is_unstable(self):
        """Whether plain NumPy overflows, or turns an error of rounding into a visible one."""
        step = 1e-6 if self.program.has_single else 1e-13
        for growth in range(3):
            found = []
            for by in 0, step, -step:
                args = self.program.arguments(growth)
                for k in WRT:
                    args[k] *= 1 + by
                # A program may also make chaos of its own constants.
                with mock.patch("numpy.ones", lambda shape, by=by: np.full(shape, 1.0 + by)):
                    found.append(self.f(*args))
            if not np.ptp(found) < 1e3 * step * (1 + abs(found[0])) < 1e6:
                return True
            # Over so small a step, a bend is nothing but NumPy's own rounding.
            if abs(found[1] + found[2] - 2 * found[0]) > self.tolerance / 10 * (1 + abs(found[0])):
                return True
        return False

    def is_noisy(self):
        """A closer look than `is_unstable`, which is too dear for every program: whether the last
        bits of its data or of its functions' results move plain NumPy's value by a quarter of the
        tolerance, or its error. A program can make chaos that none of its arguments enters."""
        rng, found = np.random.default_rng(0), []
        for nudge in range(24):
            args = self.nudged(rng, range(-2, 3)) if nudge else self.args()
            off = {x: _off_by(nudge % 4, getattr(np, x)) for x in ("ones", "sin", "cos", "tanh")}
            try:
                with mock.patch.multiple(np, **off):
                    found.append(self.f(*args))
            except (IndexError, ValueError, ZeroDivisionError, OverflowError):
                found.append(None)
        if None in found:
            return any(value is not None for value in found)
        return not np.ptp(found) < self.tolerance / 4 * getattr(self, "scale", 1 + abs(found[0]))

    def has_noisy_slopes(self):
        """Whether the last bits of its data, or of the numbers on the way back, move the gradient
        by the tolerance, at any size. The first do so in `cos(1e7 * x)`, also where a larger term
        hides it in the value. The second do so where two huge cotangents cancel."""
        rng, f = np.random.default_rng(0), self.f

        def gradient(args, factor):
            found = pg.grad(lambda *own: f(*own) * factor, WRT, mode="eager")(*args)
            return [part / factor for part in found]

        for growth in range(3):
            exact = gradient(self.args(growth=growth), 1.0)
            for factor in 0.7, 1.3:
                if self._are_far(exact, gradient(self.nudged(rng, [-1, 1], growth), factor)):
                    return True
        return False

    def has_noisy_curvature(self):
        rng, gradient = np.random.default_rng(0), pg.grad(self.f, WRT)
        exact = self._curvature("eager")
        for factor in 0.7, 1.3:
            tangents = (*[factor * way for way in self.way], None, None, None)
            moved = pg.jvp(gradient, self.nudged(rng, [-1, 1]), tangents, mode="eager")[1]
            if self._are_far(exact, [part / factor for part in moved]):
                return True
        return False

    def _are_far(self, exact, moved):
        moves = [np.max(abs(x - y), initial=0) for x, y in zip(exact, moved, strict=True)]
        return max(moves) > self.tolerance * size_of(exact)

    def errors(self, expected):
        for mode, transform in (
            ("eager", pg.grad),
            ("native", (pg.grad, pg.jit)[self.program.seed % 2]),
        ):
            with pytest.raises((type(expected), pg.CannotCompileError)) as caught:
                transform(self.f, mode=mode)(*self.args())
            if caught.type is pg.CannotCompileError and mode == "native":
                raise caught.value
            assert str(caught.value) == str(expected)

    def _both_ways(self, compiled, arguments):
        """What machine code gives and leaves in its arguments, and then the interpreter."""
        with compilations() as seen:
            args = arguments()
            yield compiled(*args), args
        if seen:
            args = arguments()
            yield run_program(*seen[-1], args), args

    def jit(self):
        compiled = pg.jit(self.f, mode="native")
        for growth in (0, 2)[: 1 + (self.program.seed % 3 == 0)]:
            theirs = self.args(growth=growth)
            expected = [self.f(*theirs), *theirs]
            for value, ours in self._both_ways(compiled, lambda g=growth: self.args(growth=g)):
                self.assert_near([value, *ours], expected, self.scale + size_of(expected))

    def reverse(self):
        compiled = pg.value_and_grad(self.f, WRT, mode="native")
        for (value, gradient), args in self._both_ways(compiled, self.args):
            self.assert_near([value, *gradient, *args], [self.value, *self.gradient, *self.args()])

    @contextlib.contextmanager
    def _on_gpu(self):
        quietly = warnings.catch_warnings(action="ignore", category=pg.DeviceWarning)
        with (
            quietly,
            on_device.as_if_large() if self.program.seed % 4 else contextlib.nullcontext(),
        ):
            yield functools.partial(on_device.through, simulated_cupy)
        assert not simulated_cupy.LOG.overruns

    def reverse_on_gpu(self):
        with self._on_gpu() as through:
            args = self.args()
            value, gradient = through(pg.value_and_grad(self.f, WRT, mode="native"))(*args)
        self.assert_near([value, *gradient, *args], [self.value, *self.gradient, *self.args()])

    def jit_on_gpu(self):
        with self._on_gpu() as through:
            compiled = through(pg.jit(self.f, mode="native"))
            for growth in (0, 2)[: 1 + (self.program.seed % 3 == 0)]:
                ours, theirs = self.args(growth=growth), self.args(growth=growth)
                expected = [self.f(*theirs), *theirs]
                self.assert_near([compiled(*ours), *ours], expected, self.scale + size_of(expected))

    def other_sizes(self):
        compiled = pg.grad(self.f, WRT, mode="native")
        for growth in 1, 2:
            eager = pg.grad(self.f, WRT, mode="eager")(*self.args(growth=growth))
            for found, _ in self._both_ways(compiled, lambda g=growth: self.args(growth=g)):
                self.assert_near(found, eager, size_of(eager))

    def forward(self):
        found = pg.jvp(self.f, self.args(), self.tangents, mode="native")
        self.assert_near(found, [self.value, self.slope])

    def one_input(self):
        self.assert_near([pg.grad(self.f, 2, mode="native")(*self.args())], self.gradient[2:])

    def sweeps(self):
        found = pg.jacobian(self.f, WRT, "forward", mode="native")(*self.args())
        self.assert_near(found, self.gradient)

    def pullback(self):
        *variables, given, other, count = self.args()
        f = self.f
        value, pullback = pg.vjp(
            lambda *own: f(*own, given, other, count), *variables, mode="native"
        )
        given[:] = variables[0][:] = variables[1][:] = np.nan
        for _ in range(2):
            self.assert_near(pullback(np.ones_like(value)[()]), self.gradient)

    def little_memory(self):
        with mock.patch.dict(os.environ, PLAINGRAD_MEMORY="200"):
            self.reverse()

    def _curvature(self, mode):
        return pg.jvp(pg.grad(self.f, WRT), self.args(), self.tangents, mode=mode)[1]

    def second(self):
        eager = self._curvature("eager")
        self.assert_near(self._curvature("native"), eager, self.scale + size_of(eager))

    def second_in_reverse(self):
        gradient, way = pg.grad(self.f, WRT), self.way

        def slope(*args):
            found = gradient(*args)
            return np.sum(found[0] * way[0]) + np.sum(found[1] * way[1]) + found[2] * way[2]

        native, eager = pg.grad(slope, WRT, mode="native")(*self.args()), self._curvature("eager")
        self.assert_near(native, eager, self.scale + size_of(eager))


@contextlib.contextmanager
def as_if_large(is_so):
    """Small programs then meet the passes that wait for much work."""
    thresholds = {
        threads: {"FEWEST_STEPS": 8, "STEPS_OF_CHUNK": 4, "STEPS_OF_PRIVATE_ELEMENT": 0},
        siblings: {"FEWEST_STEPS": 0},
        wavefronts: {"FEWEST_STEPS_OF_CELL": 0, "SHORTEST_SIDE": 2, "BAND": 5},
        schedules: {"LONG": 6},
        nests: {"LONG": 6},
        products: {"SHORT": 2, "LARGEST_UNTHREADED": 30, "BLOCK_ROWS": 12, "BLOCK_DEPTH": 4},
    }
    with contextlib.ExitStack() as stack:
        for module, numbers in thresholds.items() if is_so else ():
            stack.enter_context(mock.patch.multiple(module, **numbers))
        yield


def check(program, name):
    """Every program goes through NumPy, the eager tier in both modes, and the compiled transform
    `name`. If NumPy raises, they must raise the same."""
    forget_compiled_code()
    if name.endswith("on_gpu") and program.layout == "unaligned":  # which no GPU can read
        program = dataclasses.replace(program, layout="dense")
    trial = Trial(program)
    quietly = warnings.catch_warnings(action="ignore", category=RuntimeWarning)
    with quietly, as_if_large(program.seed % 3 == 1):
        try:
            try:
                is_unstable = trial.is_unstable()
            except (IndexError, ValueError, ZeroDivisionError, OverflowError):
                return _check_failing(trial)
            if is_unstable:
                return UNSTABLE
            trial.eagerly()
            getattr(trial, name)()
        except pg.CannotCompileError:
            return REFUSED
        except (AssertionError, pytest.fail.Exception):
            if trial.is_noisy() or trial.has_noisy_slopes():
                return NOISY
            if name.startswith("second") and trial.has_noisy_curvature():
                return NOISY
            raise
    return COMPILED


def _check_failing(trial):
    try:
        trial.f(*trial.args())
    except np.linalg.LinAlgError:
        return UNSTABLE  # the grammar's matrices are regular, but for rounding
    except Exception as error:
        expected = error
    else:
        return UNSTABLE  # it raises only nearby, or at another size
    trial.errors(expected)
    return RAISED
