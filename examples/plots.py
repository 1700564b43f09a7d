"""Where the examples draw."""

import os
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure


@contextmanager
def figure(name, columns=1):
    """Gives the axes, and afterwards saves the figure in the folder PLOTS, by default `plots`."""
    drawing = Figure(figsize=(4.6 * columns, 3.6), layout="constrained")
    yield drawing.subplots(1, columns)
    path = Path(os.environ.get("PLOTS", "plots"), f"{name}.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    drawing.savefig(path, dpi=110)
    print(f"  drew {path}")
