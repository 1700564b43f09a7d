"""An active value never loses its derivative quietly, wherever it is sent."""

import array
import ast
import contextlib
import copy
import csv
import ctypes
import ctypes.util
import hashlib
import io
import json
import logging
import marshal
import os
import pickle
import re
import struct
import tempfile
from collections import OrderedDict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")

X = np.array([0.31, 0.72, 1.43])
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
LIBM.cbrt.restype, LIBM.cbrt.argtypes = ctypes.c_double, [ctypes.c_double]
RAW = bytearray(24)
SHARED = np.frombuffer(RAW)
ALIASES = {
    "view": memoryview(SHARED),
    "pointer": SHARED.ctypes.data_as(ctypes.POINTER(ctypes.c_double)),
    "masked": np.ma.array(SHARED),
    "swapped": SHARED.view(">f8"),
}


def through_a_stream(write, read, stream=io.StringIO):
    def f(x):
        file = stream()
        write(file, x)
        file.seek(0)
        return np.sum(read(file))

    return f


def through_a_file(x):
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "x.txt"), "w") as file:
            print(*x, file=file)
        return np.loadtxt(os.path.join(folder, "x.txt")).sum()


def through_captured_output(x):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        print("x =", x[0])
    return float(output.getvalue().split()[-1])


def through_what_was_printed(x):
    print(line := f"{x[0]}")
    return float(line)


def through_an_alias(read):
    def f(x):
        SHARED[:] = x
        return read()

    return f


def through_an_earlier_address(x):
    y = np.zeros(3)
    address = y.ctypes.data
    y[:] = x
    return ctypes.c_double.from_address(address).value


def through_an_element(x):
    y = np.zeros(1)
    y[0] = str(x[0])
    return y[0]


def with_a_handler(x):
    try:
        return x.astype(object).sum()
    except Exception:
        return 0.0


def with_a_manager(x):
    with contextlib.suppress(Exception):
        return x.astype(object).sum()
    return 0.0


class Reread(contextlib.nullcontext):
    def __enter__(self):
        return float(str(self.enter_result))


def where_no_hook_reaches(x):
    with Reread(x[0]) as first:
        return first


LEAKS = [
    with_a_manager,
    where_no_hook_reaches,
    lambda x: float(f"{1e6 * x[0]:,}".replace(",", "")),
    lambda x: float(f"{x[0]:030.17f}".lstrip("0")),
    lambda x: np.frombuffer(x.tobytes()).sum(),
    lambda x: np.frombuffer(bytes(x)).sum(),
    lambda x: memoryview(x)[0],
    lambda x: x.data[0],
    lambda x: ctypes.c_double.from_address(x.__array_interface__["data"][0]).value,
    lambda x: pickle.loads(pickle.dumps({"a": x}))["a"].sum(),
    lambda x: marshal.loads(marshal.dumps(float(x[0]))),
    lambda x: array.array("d", x)[0],
    lambda x: float.fromhex(x[0].hex()),
    lambda x: float(Decimal(x[0])),
    lambda x: float(Fraction(float(x[0]))),
    lambda x: x.astype(str).astype(float).sum(),
    lambda x: x.view(np.int64).copy().view(float).sum(),
    lambda x: LIBM.cbrt(x[0]),
    lambda x: float(f"{x[0]}"),
    lambda x: float(repr(float(x[0]))),
    lambda x: float("%f" % x[0]),  # noqa: UP031
    lambda x: float("-" + str(x[0]) + "e3"),
    lambda x: complex(str(x[0])).real,
    lambda x: sum(map(float, ",".join(map(str, x)).split(","))),
    lambda x: float(re.search(r"=(\S+)", f"x={x[0]:.17g} m").group(1)),
    lambda x: np.array(str(x)[1:-1].split()).astype(float).sum(),
    lambda x: np.fromstring(np.array2string(x)[1:-1], sep=" ").sum(),
    lambda x: eval(f"2 * {x[0]}"),
    lambda x: ast.literal_eval(str(x.tolist()))[0],
    lambda x: float(Decimal(str(x[0]))),
    lambda x: json.loads(json.dumps({"x": x.tolist()}))["x"][0],
    through_a_stream(lambda file, x: json.dump(x.tolist(), file), json.load),
    through_a_stream(np.savetxt, np.loadtxt),
    through_a_stream(np.save, np.load, io.BytesIO),
    through_a_stream(
        lambda file, x: csv.writer(file).writerow(x),
        lambda file: [float(cell) for cell in next(csv.reader(file))],
    ),
    through_a_file,
    through_captured_output,
    through_what_was_printed,
    through_an_element,
    through_an_alias(lambda: struct.unpack("3d", RAW)[0]),
    through_an_alias(lambda: ALIASES["view"][0]),
    through_an_alias(lambda: ALIASES["pointer"][0]),
    through_an_alias(lambda: ALIASES["masked"].sum()),
    through_an_alias(lambda: ALIASES["swapped"].byteswap().sum()),
    through_an_earlier_address,
    with_a_handler,
]


@pytest.mark.parametrize("function", LEAKS)
def test_a_leak_is_refused_at_its_line(function):
    assert function(X) != function(2 * X)
    with pytest.raises(pg.NotDifferentiableError) as caught:
        pg.grad(function)(X)
    assert caught.value.position.file == __file__
    assert not re.search(r"\b(Scalar|Array|Tracer|Opaque|compile)\b", caught.value.cause)


@pytest.mark.parametrize(
    "derivative",
    [
        lambda f: pg.jvp(f, (X,), (X,)),
        lambda f: pg.vjp(f, X),
        lambda f: pg.hessian(f)(X),
        lambda f: pg.vmap(pg.grad(f))(X[None]),
        lambda f: pg.grad(pg.jit(f))(X),
        lambda f: pg.jit(pg.grad(f))(X),
    ],
)
def test_every_transform_refuses_text(derivative):
    with pytest.raises(pg.NotDifferentiableError, match="through text"):
        derivative(lambda x: x[1] * float(str(x[0])))


def test_jit_alone_has_no_derivative_to_lose():
    assert pg.jit(lambda x: float(str(x[0])) + np.frombuffer(x.tobytes())[1])(X) == X[0] + X[1]


def test_showing_a_value_does_not_spoil_other_text(capsys, caplog):
    def f(x, settings):
        print(x, f"first {x[0]}", "%.1f" % x[0], np.array2string(x))  # noqa: UP031
        logging.getLogger("fit").warning("first %s", x[0])
        history = [f"second {x[1]}", json.dumps(OrderedDict(second=[float(x[1])]))]
        np.savetxt(io.StringIO(), x[1:])
        return float(settings["rate"]) * json.loads("[2.0]")[0] * x[0] * len(history)

    slope = pg.grad(f, mode="eager")(np.array([0.5, 0.25]), {"rate": "0.5"})
    assert_array_equal(slope, [2, 0])
    assert capsys.readouterr().out == "[0.5  0.25] first 0.5 0.5 [0.5  0.25]\n"
    assert [(x.message, x.funcName) for x in caplog.records] == [("first 0.5", "f")]


@pytest.mark.parametrize(
    "constant",
    [
        lambda x: float(str(pg.stop_gradient(x[0]))),
        lambda x: memoryview(np.arange(3.0))[2],
        lambda x: len(bytes(np.arange(3))),
        lambda x: hashlib.sha256(np.ones(2)).digest()[0],
        lambda x: float(Decimal(np.ones(2).sum())),
        lambda x: json.loads(json.dumps(np.ones(2).tolist()))[0],
        lambda x: pickle.loads(pickle.dumps(np.ones(2))).sum(),
        lambda x: eval("len(x)"),
    ],
)
def test_constants_may_go_anywhere(constant):
    slope = pg.grad(lambda x: constant(x) * copy.deepcopy(x)[1], mode="eager")(X)
    assert_allclose(slope, [0, constant(X), 0])


@dataclass
class Parameters:
    gain: float
    decay: float


def loss(params, window):
    level = 2 * params.decay
    return params.gain * struct.unpack("d", struct.pack("d", level))[0]


def test_the_refusal_names_the_argument_and_what_it_depends_on():
    with pytest.raises(pg.NotDifferentiableError) as caught:
        pg.grad(loss)(Parameters(1.0, 2.0), 3)
    assert str(caught.value).splitlines() == [
        "cannot differentiate struct.pack, a function with no rule.",
        "",
        f"  {__file__}:{loss.__code__.co_firstlineno + 2}, in loss",
        '    return params.gain * struct.unpack("d", struct.pack("d", level))[0]',
        " " * 61 + "^^^^^ depends on params.decay",
        "",
        "Give pack a rule with plaingrad.custom_vjp, or pass plaingrad.stop_gradient(level) to "
        "treat its result as a constant.",
    ]


def test_the_refusal_names_a_function_whose_callback_brings_the_value():
    from scipy.optimize import minimize

    def f(centre):
        return minimize(lambda x: (x[0] - centre) ** 2, [0.0]).x[0]

    with pytest.raises(pg.NotDifferentiableError) as caught:
        pg.grad(f, mode="eager")(1.5)
    first, *_, marks, _, advice = str(caught.value).splitlines()
    assert first == "cannot differentiate scipy.optimize.minimize, a function with no rule."
    assert marks.endswith("^ depends on centre")
    assert advice.startswith("A function that it calls hands it a differentiated value. Give min")


def test_the_refusal_of_text_names_both_lines():
    def f(x):
        text = str(x)
        return float(text)

    with pytest.raises(pg.NotDifferentiableError) as caught:
        pg.grad(f)(1.5)
    line = f.__code__.co_firstlineno
    assert str(caught.value).splitlines() == [
        "cannot differentiate through text: this reads back a number that was turned into text "
        f"at {__file__}:{line + 1}.",
        "",
        f"  {__file__}:{line + 2}, in f",
        "    return float(text)",
        "           ^^^^^^^^^^^",
        "",
        "Pass the number itself, or format plaingrad.stop_gradient of it to make it a constant.",
    ]
