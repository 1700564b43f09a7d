"""Calls that run out of memory or of stack, and what calls leave behind."""

import concurrent.futures
import ctypes
import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import forget_compiled_code

import plaingrad as pg
from plaingrad.codegen.cpu import machine

each_transform = pytest.mark.parametrize("transform", [pg.jit, pg.value_and_grad])


def value(found):
    return found[0] if isinstance(found, tuple) else found


def stored(x, n):
    a = np.zeros(n)
    a[int(x)] = x
    return a[int(2 * x)]


def fused_away(x, n):
    return x * np.ones(n).sum()


def square(x, n):
    return np.sort(np.full((n, n), x))[0, 0]


def listed(x, n):
    return ([x] * n)[int(x)]


@each_transform
@pytest.mark.parametrize(
    ("f", "n"), [(stored, 10**15), (fused_away, 10**15), (square, 10**8), (listed, 10**15)]
)
def test_an_impossible_allocation_is_a_memory_error(transform, f, n):
    """The size is known at first, and at the end it is not."""
    g = transform(f, mode="native")
    for small in 3, 4:
        with pytest.raises(MemoryError):
            g(0.25, n)
        assert value(g(0.25, small)) == f(0.25, small)


@pytest.mark.parametrize(("f", "n"), [(stored, 2**61), (stored, 2**62 + 1), (square, 2**32)])
def test_a_size_that_overflows_is_refused_as_numpy_refuses_it(f, n):
    g = pg.grad(f, mode="native")
    for call in f, g, g:
        with pytest.raises(ValueError, match="too big"):
            call(0.25, n)
        call(0.25, 3)


def test_an_impossible_array_is_no_error_where_it_is_not_made():
    assert pg.grad(lambda x: np.ones(10**15).sum() if x < 0 else x, mode="native")(1.0) == 1


@pytest.mark.parametrize("steps", [10**14, 10**16])
def test_a_tape_that_cannot_be_had_is_a_memory_error(monkeypatch, steps):
    def f(x, n):
        for _ in range(n):
            x = np.sin(x)
        return x.sum()

    monkeypatch.setenv("PLAINGRAD_MEMORY", "1e18")
    monkeypatch.setattr("plaingrad.transforms.passes.checkpointing.DEEPEST", 0)
    gradient, x = pg.grad(f, mode="native"), np.linspace(0, 1, 200)
    with pytest.raises(MemoryError):
        gradient(x, steps)
    assert_allclose(gradient(x, 1), np.cos(x))


def no_base(x):
    return no_base(x / 2) + x


def base_never_reached(x):
    return x if x > 5 else np.sin(base_never_reached(x / 2))


def with_arrays(x):
    def flipped(a):
        return flipped(a[::-1] / 2)

    return flipped(np.ones(3) * x)[0]


def known_arguments(x):
    def down(n):
        return 1 if n == 0 else down(n - 2)

    return x * down(7)


def on_stack(size, call):
    if size is None:
        return call()
    usual = threading.stack_size(size)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()
    finally:
        threading.stack_size(usual)


@each_transform
@pytest.mark.parametrize("stack", [None, 128 * 1024])
@pytest.mark.parametrize("f", [no_base, base_never_reached, with_arrays, known_arguments])
def test_endless_recursion_is_a_recursion_error(transform, f, stack):
    forget_compiled_code()
    with pytest.raises(RecursionError):
        on_stack(stack, lambda: transform(f, mode="native")(0.5))


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


@pytest.fixture
def recursion_limit():
    usual = sys.getrecursionlimit()
    yield sys.setrecursionlimit
    sys.setrecursionlimit(usual)


def test_recursion_follows_pythons_limit_as_it_is_now(recursion_limit):
    gradient = pg.grad(power, mode="native")
    assert [gradient(1.0, n) for n in (500, 501)] == [500, 501]
    with pytest.raises(RecursionError):
        gradient(1.0, 20_000)
    recursion_limit(30_000)
    assert gradient(1.0, 20_000) == 20_000


@pytest.mark.parametrize("stack", [None, 128 * 1024])
def test_recursion_stops_before_the_end_of_the_stack(recursion_limit, stack):
    gradient = pg.grad(power, mode="native")
    recursion_limit(10**9)
    with pytest.raises(RecursionError):
        on_stack(stack, lambda: [gradient(1.0, n) for n in (100, 101, -1)])
    assert on_stack(stack, lambda: gradient(1.0, 200)) == 200


def test_a_deeply_nested_function_compiles_on_a_small_stack():
    def nested(x, depth):
        return x if depth == 0 else sum(map(lambda y: nested(y, depth - 1), [x])) + x  # noqa: C417

    def f(x):
        return eval("x" + " + x" * 400) + nested(x, 10)

    assert on_stack(128 * 1024, lambda: pg.grad(f, mode="native")(1.0)) == 412


class _MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def bytes_in_use():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _MallocInfo
    counts = mallinfo().counts
    return counts[4] + counts[7]  # mapped, and on the heaps


needs_mallinfo = pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc"
)


def eventful(parameters, k, word):
    x, kept = parameters["x"], [1.0]
    for i in range(k):
        kept.append(np.sin(kept[-1]) * x[i])
    work = np.cumsum(np.outer(x, x))
    if k == 1:
        raise ValueError(f"{word} {kept[-1]}")
    return work[int(x[1] * k)] * np.linalg.cholesky(np.diag(x))[0, 0] + kept[-1], (word, x * 2)


@needs_mallinfo
@pytest.mark.parametrize("calls", [2000, pytest.param(250_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", [None, ValueError, IndexError, np.linalg.LinAlgError])
def test_calls_leak_nothing(ending, calls):
    """The slow cases make a million calls between them."""
    k = {ValueError: 1, IndexError: 13}.get(ending, 5)
    x = np.full(12, -0.5 if ending is np.linalg.LinAlgError else 0.5)
    arguments = {"x": x}, k, "a word of its own"
    gradient = pg.grad(eventful, has_aux=True, mode="native")

    def after(count):
        failures = 0
        for _ in range(count):
            try:
                gradient(*arguments)
            except Exception as error:
                failures += type(error) is ending
        assert failures == count * bool(ending)
        gc.collect()
        references = [sys.getrefcount(thing) for thing in (x, x.dtype, *arguments[::2])]
        return np.array([bytes_in_use(), sys.getallocatedblocks(), *references])

    after(100)
    before = after(100)
    grown = after(calls) - before
    assert grown[0] < 20_000 and grown[1] < 200 and not grown[2:].any(), grown


def test_results_die_with_their_last_reference():
    found = pg.grad(lambda x: np.sum(x * x), mode="native")(np.ones(3))
    watched = weakref.ref(found)
    del found
    assert watched() is None


@pytest.fixture
def live_code(monkeypatch):
    machine.load_runtime()
    live, link = weakref.WeakSet(), machine.MachineCode.__init__
    monkeypatch.setattr(
        machine.MachineCode, "__init__", lambda self, code: live.add(self) or link(self, code)
    )
    return lambda: [gc.collect(), len(live)][1]


def test_machine_code_goes_when_nothing_can_call_it_and_its_results_stay(live_code):
    gradient = pg.grad(lambda x: np.sum(x * x), mode="native")
    found = gradient(np.ones(3))
    forget_compiled_code()
    assert live_code() > 0
    assert_allclose(gradient(np.ones(3)), 2)
    del gradient
    assert live_code() == 0
    assert_allclose(found, 2)


def test_old_versions_give_up_their_machine_code(live_code, monkeypatch):
    monkeypatch.setattr("plaingrad.transforms.dispatch.versions.MOST_VERSIONS", 3)
    counted, counts = pg.jit(lambda x, word: x * len(word), mode="native"), []
    for k in range(4):
        assert counted(2.0, "a" * k) == 2 * k
        counts.append(live_code())
    assert counts[3] == counts[0] < counts[2]


@needs_mallinfo
def test_compiling_again_and_again_takes_no_more_memory():
    def after(count):
        for _ in range(count):
            pg.grad(lambda x: np.sin(x) * x, mode="native")(1.0)
            forget_compiled_code()
        gc.collect()
        return bytes_in_use()

    before = after(3)
    assert after(20) - before < 200_000
