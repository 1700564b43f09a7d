import math
import subprocess
import sys

import pytest
from library.table import row, table

import plaingrad as pg


def all_four(x):
    return math.erf(x), math.erfc(x), math.gamma(x), math.lgamma(x)


test_rows = table([row(all_four, x, name=str(x)) for x in (2.25, -1.5, 4)])


@pytest.mark.parametrize("function", [math.gamma, math.lgamma])
def test_poles_and_overflow_raise_as_in_python(function):
    def outcome(f, x):
        try:
            return repr(f(x))
        except (ValueError, OverflowError) as error:
            return type(error)

    compiled = pg.jit(lambda x: function(x), mode="native")
    for x in 0.0, -0.0, -3.0, 1e308, math.inf, -math.inf, math.nan:
        assert outcome(compiled, x) == outcome(function, x)


def test_values_need_no_scipy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import math, sys, plaingrad as pg\n"
        "pg.jit(lambda x: math.lgamma(x) + math.gamma(x) + math.erf(x), mode='native')(1.5)\n"
        "print('scipy' in sys.modules)\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "False"
