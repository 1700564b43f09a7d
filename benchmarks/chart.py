"""Draw the results of races, as `race.py --json` writes them.

python chart.py ../docs/race.svg race.json [more.json]
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

WIN, LOSS, BY_HAND = "#2a7ab9", "#d1603d", "#222222"


def main(picture: str, *files: str) -> None:
    results = [x for file in files for x in json.loads(Path(file).read_text())["results"]][::-1]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 10}
    figure, axes = plt.subplots(figsize=(7, 0.3 * len(results) + 1), layout="constrained")
    for row, result in enumerate(results):
        seconds = result["seconds"]
        ratio = seconds["jax"] / seconds["our_grad"]
        axes.barh(row, ratio - 1, left=1, height=0.65, color=WIN if ratio >= 1 else LOSS)
        axes.text(1.01, row, f"{ratio:.2f}", va="center", transform=axes.get_yaxis_transform())
        if "by_hand" in seconds:
            (mark,) = axes.plot(
                seconds["jax"] / seconds["by_hand"], row, "|", color=BY_HAND, ms=12, mew=2
            )
    figure.legend([mark], ["adjoint derived by hand"], loc="outside upper right", frameon=False)
    axes.axvline(1, color=BY_HAND, linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(results)), [result["name"] for result in results])
    axes.set_xlabel("JAX's time over plaingrad's, for the value and the gradient")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
