"""A function that is defined in a notebook cell has its source only in IPython's memory."""

import subprocess
import sys

SESSION = """
import sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), ipython_dir=sys.argv[1])
for cell in sys.argv[2:]:
    shell.run_cell(cell).raise_error()
"""
DEFINITIONS = """
%config InteractiveShell.colors = 'nocolor'
import math, numpy as np, plaingrad as pg
def inner(v):
    return math.sin(v)
def f(x):
    return sum(inner(v) for v in x)
"""
USE = "print([pg.grad(f, mode=mode)(np.zeros(2)).tolist() for mode in ('native', 'eager')])"


def test_cells_compile_and_may_be_run_again(tmp_path):
    cells = [DEFINITIONS, USE, "inner = lambda v: 3 * math.exp(v)", USE]
    done = subprocess.run(
        [sys.executable, "-c", SESSION, tmp_path, *cells], capture_output=True, text=True
    )
    assert done.stdout == "[[1.0, 1.0], [1.0, 1.0]]\n[[3.0, 3.0], [3.0, 3.0]]\n", done.stderr
