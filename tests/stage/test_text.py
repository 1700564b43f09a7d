"""Strings as data, and messages that hold run-time values."""

import contextlib
import dataclasses
import io
import logging
import re
import sys

import numpy as np
import pytest
from support.agreement import assert_agrees, vectors

import plaingrad as pg

NAMES = np.array(["H2", "O2", "H2O"])


def text_as_data(x):
    atoms = [sum(int(n or 1) for _, n in re.findall(r"([A-Z])(\d*)", name)) for name in NAMES]
    return x[:3] @ atoms + x[:3][NAMES == "O2"][0] * len(NAMES[np.argmax(x[:3])])


def text_in_memory(x):
    table = np.loadtxt(io.StringIO("a,b\n1,2\n3,4.5\n"), delimiter=",", skiprows=1)
    with contextlib.redirect_stdout(io.StringIO()) as said:
        print("four")
    return (table @ x[:2]).sum() * len(said.getvalue())


@pytest.mark.parametrize("function", [text_as_data, text_in_memory])
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


def test_a_logger_is_heard_once_its_level_is_lowered(caplog):
    log = logging.getLogger("a.model")

    def f(x):
        log.debug("x is %.1f", x)
        return x * x

    slope = pg.grad(f, mode="native")
    slope(1.0)
    with caplog.at_level(logging.DEBUG, "a"):
        slope(2.0)
    assert caplog.messages == ["x is 2.0"]


def test_text_of_all_kinds_is_written(capsys):
    @dataclasses.dataclass
    class Point:
        x: float

    def f(x):
        found = [f"{v:.2f}" for v in x if v > 0]
        sys.stdout.write(", ".join(found).rjust(40) + "-" * len(found))
        print("up" if x[0] > 0 else None, Point(x[1]), {"found": found}, file=sys.stderr)

    (x,) = vectors(7)
    f(x)
    expected = capsys.readouterr()
    pg.jit(f, mode="native")(x)
    assert capsys.readouterr() == expected
