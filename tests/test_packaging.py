import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_oldest_versions_that_are_tested_are_the_lower_bounds():
    admitted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tested = (ROOT / ".ci/oldest.txt").read_text().splitlines()[1:]
    assert [x.replace("==", ">=").removesuffix(".0") for x in tested] == admitted
