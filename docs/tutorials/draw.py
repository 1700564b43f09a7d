"""Runs the code of each tutorial in this folder, which draws its plot anew."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent


def draw(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tutorial.py").write_text("\n\n".join(blocks), "utf-8")
        subprocess.run([sys.executable, "tutorial.py"], cwd=folder, check=True)
        for plot in Path(folder).glob("*.png"):
            with Image.open(plot) as image:
                # A palette makes the file about a third of the size.
                small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(HERE / plot.name, optimize=True)
            print(f"drew {HERE / plot.name}\n", flush=True)


if __name__ == "__main__":
    for page in sorted(HERE.glob("*.md")):
        draw(page)
