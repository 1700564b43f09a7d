"""A mistake in the program raises just what Python raises, with the program's frames alone."""

import collections
import dataclasses
import importlib.util
import math
import traceback
from pathlib import Path

import numpy as np
import pytest

import plaingrad as pg
from plaingrad.errors import InternalError
from plaingrad.transforms.passes import pipeline

X = np.array([0.31, 0.72, 1.43])
RO, D = np.broadcast_to(1.0, 3), {"a": 1.0}
P = dataclasses.make_dataclass("P", ["a"])
Fz = dataclasses.make_dataclass("Fz", ["a"], frozen=True)
NT = collections.namedtuple("NT", "a b")


def h(a, b=1):
    return a


# Each line is the body of a function of `x`.
MISTAKES = """
x[3]
x[int(x[2]) + 5]
x[-4]
x[0, 0]
x[1.0]
x[x[0]]
x[np.array([0, 7])].sum()
x[np.array([True, False])].sum()
x[x].sum()
x['a']
x[0][0]
float(x[0])[0]
x[:x[0]].sum()
x[::0].sum()
[x[0]][int(x[2])]
(x[0],)[2]
[x[0]][x[0]]
y = x.copy(); y[5] = 1
y = x.copy(); y[:2] = x
y = x.copy(); y[0] = x
y = x.copy(); y[[0, 1]] = x
y = x.copy(); y += np.ones((2, 3))
y = np.arange(3); y += x
(x + np.ones(4)).sum()
(x[x > 0.5] + x).sum()
(np.ones((2, 4)) * x).sum()
np.where(x > 0, x, np.ones(2)).sum()
x @ np.ones(4)
np.dot(x, np.ones(4))
(np.ones((2, 2)) @ x).sum()
x[0] @ x
x.reshape(2, 2).sum()
x.reshape(-1, 2).sum()
x.sum(axis=1)
np.concatenate([x, np.ones((2, 2))]).sum()
np.concatenate([x[None], np.ones((2, 2))]).sum()
np.stack([x, x[:2]]).sum()
np.array([x, x[:2]]).sum()
np.broadcast_to(x, (2, 2)).sum()
np.einsum('i,i', x, x[:2])
x[x > 9].max()
x[x > 9].argmax() * 1.0
x.transpose(1, 0).sum()
np.zeros(-int(x[2])).sum()
math.sqrt(-x[0])
math.log(x[0] - x[0])
math.exp(x[2] * 1000)
math.acos(x[2])
math.pow(-x[0], 0.5)
math.sin(x)
math.gamma(x[0] * 0)
math.floor(x[0] * np.nan) * 1.0
1 / (float(x[0]) * 0)
1 // (float(x[0]) * 0)
1 % (float(x[0]) * 0)
1 / int(x[0])
1 // int(x[0])
1 % int(x[0])
divmod(1.0, float(x[0]) * 0)[0]
(float(x[0]) * 0) ** (-1)
(float(x[2]) * 10) ** 1000.0
np.linalg.inv(np.outer(x * 0, x)).sum()
np.linalg.solve(np.outer(x * 0, x), x).sum()
np.linalg.cholesky(-np.diag(x)).sum()
np.linalg.inv(x).sum()
np.linalg.det(np.outer(x, x[:2]))
np.linalg.solve(np.eye(2), x).sum()
RO[0] = x[0]
y = RO; y += x
np.add(x, x, out=RO).sum()
np.broadcast_to(x, (2, 3))[0, 0] = 1
int(x[0] * np.nan) * 1.0
int(x[0] * np.inf) * 1.0
round(x[0] * np.nan) * 1.0
float(x)
int(x) * 1.0
x[0] if x > 0 else x[1]
x[0] if x[:0] else x[1]
assert x[0] > 1, f'small {x[0]:.2f}'
assert x[0] > 1
assert len(x) == 2, x
raise ValueError('bad %s' % x[0])
raise KeyError(x[0])
raise x[0]
D['b'] * x[0]
{'a': x}['b']
{1: x[0]}[int(x[0])]
x.foo
x._foo
x[0].foo
float(x[0]).shape
P(x[0]).b
Fz(x[0]).a = 1
P(x[0], 1).a
NT(x[0]).a
np.foo(x)
nope * x[0]
h() * x[0]
h(x, 1, 2)
h(x, c=2)
x()
x[0]()
x[0] + 'a'
float(x[0]) + 'a'
'a' + float(x[0])
x + None
None * x[0]
float(x[0]) + None
float(x[0]) < None
x[0] + [1] + {}
len(x[0])
sum(x[0])
a, b = x
a, b, c, d = x
np.sum(x, foo=1)
np.sin() + x
np.sin(x, x, x)
x.sum(foo=1)
math.sin(x[0], 1)
x[0][0] = 1
t = (x[0],); t[0] = 1
max([]) * x[0]
[].pop() * x[0]
x.append(1)
x & x
~x
-(x > 0)
x[0] << 1
np.sum(x, axis=0.5)
del x[0]
float('a') * x[0]
print('%d %d' % x[0])
np.linspace(0, x[0], x[1]).sum()
np.interp(x, x, x[:2]).sum()
x.item()
np.cross(x, x[:1]).sum()
""".strip().splitlines()


@pytest.fixture
def function_of(tmp_path):
    def make(body):
        file = tmp_path / "program.py"
        file.write_text(
            f"def inner(x):\n    {body}\n    return x[0]\ndef outer(x):\n    return inner(x)\n"
        )
        spec = importlib.util.spec_from_file_location("program", file)
        module = importlib.util.module_from_spec(spec)
        vars(module).update(np=np, math=math, RO=RO, D=D, P=P, Fz=Fz, NT=NT, h=h)
        spec.loader.exec_module(module)
        return module.outer

    return make


def assert_raises_as_python(function, transformed, *args):
    with pytest.raises(Exception) as expected:
        function(*[np.copy(x) for x in args])
    with pytest.raises(expected.type) as caught:
        transformed(*args)
    assert str(caught.value) == str(expected.value)
    error, frames = caught.value, traceback.extract_tb(caught.tb)[1:]
    assert str(Path(pg.__file__).parent) not in "".join(traceback.format_exception(error))
    return frames


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
@pytest.mark.parametrize("mode", ["auto", "eager"])
@pytest.mark.parametrize("body", MISTAKES)
def test_type_message_and_frames(function_of, body, mode):
    function = function_of(body)
    frames = assert_raises_as_python(function, pg.grad(function, mode=mode), X)
    assert [(x.name, x.line) for x in frames[:2]] == [("outer", "return inner(x)"), ("inner", body)]


@pytest.mark.parametrize(
    "body",
    [
        "return x + np.ones(2)",
        "return x @ np.ones(2)",
        "return np.dot(np.ones((3, 2)), x)",
        "return np.stack([x, np.ones(2)])",
        "return np.concatenate([np.ones((1, 2)), x[None]])",
        "return 1.0 if x[:-1] else 2.0",
        "np.ones(2)[:] = x",
    ],
)
def test_shapes_that_are_known_only_at_run_time(function_of, body):
    function = function_of(body)
    selecting = lambda x: function(x[x > 0])  # noqa: E731
    compiled = pg.grad(lambda x: np.sum([selecting(x), x][1]), mode="native")
    assert_raises_as_python(selecting, compiled, X)


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize(
    "transform",
    [
        pg.jit,
        pg.jacobian,
        pg.hessian,
        lambda f, mode: lambda x: pg.jvp(f, (x,), (x,), mode=mode),
        lambda f, mode: lambda x: pg.vjp(f, x, mode=mode),
        lambda f, mode: lambda x: pg.vmap(pg.grad(f), mode=mode)(x[None]),
        lambda f, mode: lambda x: pg.jacobian(f, sparse=True, mode=mode)(x),
    ],
)
def test_every_transform(function_of, transform, mode):
    function = function_of("return x[int(x[2]) + 5]")
    frames = assert_raises_as_python(function, transform(function, mode=mode), X)
    assert [x.name for x in frames[-2:]] == ["outer", "inner"]


def test_a_fault_in_the_compiler_says_that_it_is_one(monkeypatch):
    monkeypatch.setattr(pipeline, "finish", lambda function: [][0])
    with pytest.raises(InternalError, match="a fault in plaingrad, and not in your") as caught:
        pg.grad(lambda x: x * x, mode="native")(3.0)
    assert isinstance(caught.value.__cause__, IndexError)
    with pytest.warns(pg.FallbackWarning, match="Please report it"):
        assert pg.grad(lambda x: x * x)(3.0) == 6


def test_a_package_whose_name_begins_like_ours_keeps_its_frames():
    file, names = f"{Path(pg.__file__).parent}_models/model.py", {}
    exec(compile("def f(x): raise KeyError", file, "exec"), names)
    with pytest.raises(KeyError) as caught:
        pg.grad(names["f"], mode="eager")(1.0)
    assert traceback.extract_tb(caught.tb)[-1].filename == file


def test_an_error_with_slots_survives_an_import_of_dask(function_of):
    importlib.import_module("distributed")
    function = function_of("x.sum(axis=2)")
    assert_raises_as_python(function, pg.grad(function, mode="native"), X)
