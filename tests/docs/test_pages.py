"""Every code block of the manual runs, and what it computes is right."""

import os
import re
import shlex
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from docs.pages import PAGES, ROOT, blocks_of, read, run
from numpy.testing import assert_allclose
from support.agreement import assert_agrees

CHECKS = {}
EXTENDING = "CONTRIBUTING.md"


def checks(page):
    """Registers a function of the variables that the page leaves."""
    assert page in PAGES
    return lambda check: CHECKS.setdefault(page, check)


@checks("README.md")
def first_example(found):
    assert_agrees(found["closest_approach"], (np.array([4.0, 5.0]), np.array([5.0, 1.0])))


@checks("docs/bayes.md")
def line_of_least_squares(found):
    line = found["result"].posterior["line"].sel(term=["slope", "intercept"])
    assert_allclose(line.mean(("chain", "draw")), np.polyfit(found["x"], found["y"], 1), atol=0.01)


@checks("docs/bridges.md")
def slopes_of_both_frameworks(found):
    peaks = [found["cool"](found["start"].copy(), 0.01 + h)["peak"] for h in (-1e-6, 1e-6)]
    assert_allclose([found["rate"].grad, found["slope"]], np.diff(peaks)[0] / 2e-6, rtol=1e-5)


@checks("docs/cluster.md")
def fitted_line(found):
    best = found["best"]
    assert_allclose([*best["slopes"], best["offset"]], [1, -2, 3, 0.5], atol=1e-5)


@checks("docs/derivatives.md")
def curvature_and_custom_slope(found):
    values = [found["spread"](k, np.array([0.0, 1.0, 1.5])) for k in (1.999, 2.0, 2.001)]
    assert_allclose(found["curvature"], np.diff(values, 2)[0] / 1e-6, rtol=1e-4)
    assert_allclose(found["slope"], 2 / np.sqrt(np.pi) * np.exp(-0.25))


@checks("docs/fitting.md")
def fits(found):
    assert found["fit"].x == pytest.approx({"size": 2, "rate": 0.7})
    assert found["held"].x["size"] == pytest.approx(1.5)
    assert_allclose(found["bottom"].x, 1, atol=1e-3)


@checks("docs/gpu.md")
def forces_between_points(found):
    points, forces = (np.array(found[name].tolist()) for name in ("points", "forces"))
    gaps = points[:, None] - points
    lengths = np.linalg.norm(gaps, axis=2, keepdims=True) + np.eye(len(points))[..., None]
    assert_allclose(
        forces, np.sum(2 * np.maximum(0.2 - lengths, 0) * gaps / lengths, 1), atol=1e-12
    )


@checks("docs/neural.md")
def trained_model(found):
    assert found["accuracy"] > 0.9


def pages_with(language):
    return [page for page in PAGES if any(x.language == language for x in blocks_of(read(page)))]


@pytest.mark.parametrize("page", sorted({*pages_with("python"), *CHECKS} - {EXTENDING}))
def test_python_blocks_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    found = run(read(page), tmp_path)
    if page in CHECKS:
        CHECKS[page](found)


def test_the_examples_that_extend_the_compiler_run(tmp_path):
    """In another process, since what they register would outlast them."""
    code = f"from docs.pages import *; run(read({EXTENDING!r}), Path({str(tmp_path)!r}))"
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | paths, check=True)


def test_no_block_escapes_under_another_language():
    languages = {(page, block.language) for page in PAGES for block in blocks_of(read(page))}
    assert not {x for x in languages if x[1] not in ("python", "text", "sh")}


@pytest.mark.parametrize("page", PAGES)
def test_no_table_loses_text_to_a_stray_bar(page):
    for table in re.findall(r"(?:^\|.*\n)+", read(page), re.MULTILINE):
        bars = [len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()]
        assert len(set(bars)) == 1, table


def missing_from(command):
    """The make targets, files and extras that a command names, and the repository lacks."""
    words = [word for word in shlex.split(command, comments=True) if "=" not in word]
    if words[:1] == ["make"]:
        return set(words[1:]) - set(re.findall(r"^([\w-]+):", read("Makefile"), re.MULTILINE))
    folders = "|".join(["src", "tests", "docs", "examples", "benchmarks", r"\.ci"])
    paths = [word.partition("::")[0] for word in words if re.match(f"({folders})/", word)]
    extras = ",".join(re.findall(r"(?:plaingrad|\.)\[(.*?)\]", command)).split(",")
    offered = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    return {x for x in paths if not any(ROOT.glob(x))} | set(extras) - {"", *offered}


@pytest.mark.parametrize("page", PAGES)
def test_commands_name_what_exists(page):
    text = read(page)
    scripts = [block.code for block in blocks_of(text) if block.language == "sh"]
    commands = "\n".join(scripts).replace("\\\n", " ").splitlines()
    commands += re.findall(r"`((?:make |pip |python |pytest |examples/|benchmarks/)[^`]*)`", text)
    assert not {name for command in commands for name in missing_from(command)}


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("make test gone MINUTES=3  # a comment", "gone"),
        ("python examples/gone.py --json out.json", "examples/gone.py"),
        ("pip install '.[nn,gone]'", "gone"),
    ],
)
def test_a_stale_command_is_noticed(command, missing):
    assert missing_from(command) == {missing}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(1)\n```\n\n```text\n2\n```", "line 1 prints"),
        ("```python\nprint(1)\n```\n\n```python\npass\n```\n```text\n1\n```", "line 5 prints"),
        (
            "```python\nimport plaingrad as pg\npg.grad(eval('lambda x: x * x'))(1.0)\n```",
            "warns:\nFallbackWarning",
        ),
    ],
)
def test_a_wrong_page_is_noticed(text, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        run(text, tmp_path)
