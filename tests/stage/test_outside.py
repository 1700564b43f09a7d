"""Nothing goes stale, and a derivative changes nothing of the caller's."""

import dataclasses
import functools
import gc
import importlib
import sys
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg

SCALE = 2.0
TABLE = np.ones(3)
CALLS = 0


def helper(x):
    return x


def test_rebound_global_and_helper_are_seen(monkeypatch):
    slope = pg.grad(lambda x: SCALE * helper(x) * TABLE[0])
    assert slope(3.0) == 2
    for scale in 5.0, -0.0, 7.0:
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert slope(3.0) == scale
    monkeypatch.setitem(globals(), "helper", lambda x: x * x)
    assert slope(3.0) == 42
    monkeypatch.setitem(globals(), "TABLE", np.full(2, 0.5, np.float32))
    assert slope(3.0) == 21


def test_a_global_that_comes_to_hide_a_builtin_is_seen(monkeypatch):
    slope = pg.grad(lambda x: abs(x))
    assert slope(-3.0) == -1
    monkeypatch.setitem(globals(), "abs", lambda x: 4 * x)
    assert slope(-3.0) == 4


def test_attributes_methods_and_defaults_are_seen():
    class Model:
        power = 2

        def __init__(self):
            self.gain = 1.0

        def __call__(self, x, shift=0.0):
            return self.gain * (x + shift) ** self.power

    model = Model()
    slope = pg.grad(model)
    assert slope(3.0) == 6
    model.gain = 2.0
    assert slope(3.0) == 12
    Model.power = 3
    assert slope(3.0) == 54
    model.power = 1
    assert slope(3.0) == 2
    del model.power
    Model.__call__.__defaults__ = (1.0,)
    assert slope(3.0) == 96
    Model.__call__ = lambda self, x: -x
    assert slope(3.0) == -1


def test_closures_of_one_code_compile_once_and_keep_their_own_cells(passes):
    def make(weights):
        return lambda x: weights @ x

    counts = set()
    for k in range(3):
        assert_array_equal(pg.grad(make(np.full(2, k + 1.0)))(np.ones(2)), [k + 1, k + 1])
        counts.add(len(passes))
    assert len(counts) == 1


def test_many_sizes_cost_few_compilations(passes):
    slope = pg.grad(lambda x, n: np.sum(x[:n] ** 2))
    counts = set()
    for n in range(2, 40):
        assert_array_equal(slope(np.ones(n + 1), n), [2] * n + [0])
        counts.add(len(passes))
    assert len(counts) == 2


def test_an_integer_that_must_be_known_is_compiled_for_each_value():
    total = pg.jit(lambda x, axis: x.sum(axis), mode="native")
    x = np.arange(24.0).reshape(2, 3, 4)
    for axis in 0, 1, 2, 0:
        assert_array_equal(total(x, axis), x.sum(axis))


@pytest.mark.parametrize(
    "lay_out",
    [
        np.asfortranarray,
        lambda a: a[::-1, ::2],
        lambda a: a.T,
        lambda a: np.broadcast_to(a[0], (5, 4)),
    ],
)
def test_each_layout_gets_its_gradient(lay_out):
    slope = pg.grad(lambda a: np.sum(a.ravel() ** 2 * np.arange(a.size)))
    for rows in 3, 4, 6:
        for a in (plain := np.arange(4.0 * rows).reshape(rows, 4)), lay_out(plain):
            assert_array_equal(slope(a), 2 * a * np.arange(a.size).reshape(a.shape))


def test_list_and_dict_arguments_may_change_their_length():
    slope = pg.grad(lambda p: sum(x * x for x in p["xs"]) * p.get("gain", 1.0))
    assert slope({"xs": [1.0, 2.0]}) == {"xs": [2, 4]}
    assert slope({"xs": [3.0]}) == {"xs": [6]}
    assert slope({"xs": [3.0], "gain": 2.0}) == {"xs": [12], "gain": 9}


def counted(x, box, log, scratch):
    global CALLS
    CALLS += 1
    box.total += x
    log.append(box.total)
    scratch[0] = log[-1] ** 2
    return scratch[0] * CALLS


def test_gradient_leaves_the_outside_as_it_was(monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 1)
    box, log, scratch = types.SimpleNamespace(total=1.0), [], np.zeros(2)
    assert pg.value_and_grad(counted)(2.0, box, log, scratch) == (18, 12)
    assert (CALLS, box.total, log, scratch.tolist()) == (1, 1.0, [], [0, 0])


def test_jit_makes_every_change(monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    box, log, scratch = types.SimpleNamespace(total=1.0), [], np.zeros(2)
    compiled = pg.jit(counted, mode="native")
    assert [compiled(2.0, box, log, scratch) for _ in range(3)] == [9, 50, 147]
    assert (CALLS, box.total, log, scratch.tolist()) == (3, 7.0, [3, 5, 7], [49, 0])


def test_jit_keeps_the_writes_before_an_error():
    def fill(out, box, index):
        for k in range(len(index)):
            out[index[k]] = box.count = k + 1

    out, box = np.zeros(3), types.SimpleNamespace(count=0)
    with pytest.raises(IndexError):
        pg.jit(fill, mode="native")(out, box, np.array([0, 2, 7, 1, 1]))
    assert (out.tolist(), box.count) == ([1, 0, 2], 2)


def test_overlapping_arguments_see_each_others_writes():
    def shift(target, source):
        for k in range(len(target)):
            target[k] = source[k] + 1

    compiled = pg.jit(shift, mode="native")
    for cut in (slice(6, 12), slice(0, 6)), (slice(1, 7), slice(0, 6)), (slice(0, 6), slice(2, 8)):
        ours, theirs = np.arange(12.0) ** 2, np.arange(12.0) ** 2
        compiled(ours[cut[0]], ours[cut[1]])
        shift(theirs[cut[0]], theirs[cut[1]])
        assert_array_equal(ours, theirs)


def test_one_object_under_two_names_is_one_object():
    def bump(a, b):
        a.value += 1.0
        return b.value

    compiled = pg.jit(bump, mode="native")
    one, two = types.SimpleNamespace(value=0.0), types.SimpleNamespace(value=0.0)
    assert [compiled(one, two), compiled(one, one), compiled(one, two)] == [0, 2, 0]


def test_each_differentiated_leaf_is_its_own_variable():
    x = np.array([1.0, 2.0])
    first, second = pg.grad(lambda a, b: a @ (b * b), (0, 1))(x, x)
    assert_array_equal([first, second], [x * x, 2 * x * x])


def test_writing_to_memory_that_a_variable_shares_is_refused():
    def f(x, scratch):
        scratch[0] = 1.0
        return x.sum()

    x = np.ones(4)
    assert_array_equal(pg.grad(f)(x[::2], x[1::2]), [1, 1])
    with pytest.raises(pg.NotDifferentiableError, match=r"shares memory(.|\n)*scratch\[0\] = 1.0"):
        pg.grad(f)(x[:3], x[2:])


def test_write_to_a_read_only_array_raises():
    def clear(x):
        x[0] = 0

    compiled, x = pg.jit(clear, mode="native"), np.ones(2)
    compiled(x)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        compiled(x)


def test_compiled_code_keeps_no_argument_alive():
    slope, x = pg.grad(lambda x: np.sum(x * x)), np.ones(3)
    slope(x)
    count = sys.getrefcount(x)
    for _ in range(5):
        slope(x)
    assert sys.getrefcount(x) <= count
    watcher = weakref.ref(x)
    del x
    gc.collect()
    assert watcher() is None


def test_an_edited_file_is_not_mistaken_for_the_running_code(tmp_path, monkeypatch):
    file = tmp_path / "edited_module.py"
    file.write_text("def f(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_module")
    file.write_text("def f(x):\n    return 3 * x * x\n")
    with pytest.raises(pg.CannotCompileError, match="changed since it was imported"):
        pg.grad(module.f, mode="native")(1.0)


def test_lambdas_on_one_line_are_told_apart():
    first, second, nested = (
        (lambda x: 2 * x),
        (lambda x: 3 * x),
        (lambda x: (lambda x: x * x)(x) * 5),
    )
    assert [pg.grad(f)(1.0) for f in (first, second, nested)] == [2, 3, 10]


@dataclasses.dataclass
class Spring:
    stiffness: float
    rest: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(2))

    def __post_init__(self):
        self.__doubled = 2 * self.stiffness

    @staticmethod
    def square(x):
        return x * x

    @functools.cached_property
    def softness(self):
        return 1 / self.stiffness

    def energy(self, x):
        return self.__doubled * self.square(x - self.rest).sum()


def test_dataclass_made_inside():
    def f(k):
        spring = dataclasses.replace(Spring(1.0), stiffness=k**2)
        return spring.energy(np.array([2.0, 3.0])) + spring.softness

    assert_allclose(pg.grad(f, mode="native")(2.0), 40 - 0.25)


def test_keys_that_are_equal_but_of_another_class():
    compiled = pg.jit(lambda table: [*table], mode="native")
    for key in 1, True, 1.0, (1,), (True,):
        assert repr(compiled({key: 0})) == repr([key])


def test_attributes_of_functions_and_classes_are_written_back():
    class Common:
        total = 0.0

    def add(x):
        add.calls += 1
        Common.total += x * add.scale
        return Common.total

    add.calls, add.scale = 0, 2.0
    compiled = pg.jit(add, mode="native")
    assert [compiled(1.0), compiled(2.0)] == [2, 6]
    add.scale = 3.0
    assert pg.grad(add, mode="native")(1.0) == 3
    assert (add.calls, Common.total) == (2, 6)


def test_attributes_keep_their_order():
    compiled = pg.jit(lambda box: [box.b, *vars(box).values()], mode="native")
    assert compiled(types.SimpleNamespace(a=1, b=2)) == [2, 1, 2]
    assert compiled(types.SimpleNamespace(b=2, a=1)) == [2, 2, 1]
