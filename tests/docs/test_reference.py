"""Each public name has an entry: a heading that is just its name, with an example under it."""

import ast
import dataclasses
import inspect
import re

import pytest
from docs.names import public_names, report_classes
from docs.pages import PAGES, ROOT, blocks_of, read

EXAMPLES = [
    block for page in PAGES for block in blocks_of(read(page)) if block.language == "python"
]


def examples_of(name):
    return [block.code for block in EXAMPLES if block.heading == f"`{name}`"]


def names_in(code):
    return {ast.unparse(x) for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Attribute)}


def test_every_public_name_has_a_docstring_and_an_example_that_uses_it():
    shown = {block.heading for block in EXAMPLES if "Warning: " in (block.shown or "")}
    lacking = [
        name
        for name, thing in public_names().items()
        if not thing.__doc__
        or not (f"`{name}`" in shown or any(name in names_in(code) for code in examples_of(name)))
    ]
    assert not lacking


@pytest.mark.parametrize("kind", report_classes(), ids=lambda kind: kind.__name__)
def test_a_report_lists_exactly_its_attributes(kind):
    assert examples_of(kind.__name__)
    assert not kind.__doc__.startswith(f"{kind.__name__}("), "it needs a docstring"
    entry = read("docs/reference/reports.md").split(f"# `{kind.__name__}`\n")[1].split("\n#")[0]
    listed = re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", entry, re.MULTILINE)))
    attributes = {x.name for x in dataclasses.fields(kind)} | dict(inspect.getmembers(kind)).keys()
    assert set(listed) == {name for name in attributes if not name.startswith("_")}


def test_the_page_of_settings_has_exactly_those_that_are_read():
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("src/**/*.py"))
    listed = re.findall(r"^\| `(\w+)`", read("docs/settings.md"), re.MULTILINE)
    assert set(listed) == set(re.findall(r'"(PLAINGRAD_\w+)"', source))
