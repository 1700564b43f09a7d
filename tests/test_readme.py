import re
import runpy
from pathlib import Path

import numpy as np
from agreement import assert_agrees


def test_the_first_example_compiles_and_is_right(tmp_path):
    readme = Path(__file__).parents[1].joinpath("README.md").read_text(encoding="utf-8")
    script = tmp_path / "example.py"
    script.write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], encoding="utf-8")
    function = runpy.run_path(str(script))["closest_approach"]
    assert_agrees(function, (np.array([4.0, 5.0]), np.array([5.0, 1.0])))
