import re
import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose


@pytest.mark.filterwarnings("error")
def test_the_examples_of_fitting_compile_and_are_right(tmp_path):
    text = Path(__file__).parents[2].joinpath("docs/fitting.md").read_text(encoding="utf-8")
    script = tmp_path / "example.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), "utf-8")
    found = runpy.run_path(str(script))
    assert found["fit"].x == pytest.approx({"size": 2, "rate": 0.7})
    assert found["held"].x["size"] == pytest.approx(1.5)
    assert_allclose(found["bottom"].x, 1, atol=1e-3)
