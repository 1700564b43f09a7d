"""Reads the code blocks of the manual's pages, and runs them.

The `python` blocks of a page run in order as one script, `model.py`, with two lines between them.
A `text` block that directly follows one is what it prints, where `...` stands for any text. A
warning is printed as `Category: message`, and is an error unless such a block shows it.
"""

import contextlib
import doctest
import io
import os
import re
import runpy
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    file.relative_to(ROOT).as_posix()
    for file in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    if file.parent != ROOT or file.stem in ("README", "CONTRIBUTING")
]
# They come from what is installed, and Python hides most of them from a reader.
NOISE = DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning
END_OF_BLOCK = "\f"


class Block(NamedTuple):
    language: str
    code: str
    line: int
    heading: str
    shown: str | None  # the text block that directly follows


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(text):
    tokens, heading = MarkdownIt().parse(text), ""
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "heading_open":
            heading = following.content
        elif token.type in ("fence", "code_block"):
            shown = following.content if following and following.info == "text" else None
            yield Block(token.info, token.content, token.map[0] + 1, heading, shown)


def run(text, folder):
    """Runs a page in `folder`, holds it to what it shows, and gives its variables."""
    blocks = [block for block in blocks_of(text) if block.language == "python"]
    script = folder / "model.py"
    between = f"print(end={END_OF_BLOCK!r})\n\n"
    script.write_text(between.join(block.code for block in blocks), encoding="utf-8")
    variables, printed, warned = _run_script(script)
    for number, (block, output) in enumerate(zip(blocks, printed, strict=True)):
        where = f"the block at line {block.line}"
        if block.shown is None:
            assert number not in warned, f"{where} warns:\n{output}"
        else:
            shown, found = _portable(block.shown), _portable(output)
            agrees = doctest.OutputChecker().check_output(shown, found, doctest.ELLIPSIS)
            assert agrees, f"{where} prints:\n{output}\nand the page shows:\n{block.shown}"
    return variables


def _run_script(script):
    """Its variables, what each block printed, and the numbers of the blocks that warned."""
    output, warned = io.StringIO(), set()

    def show(message, category, filename, *_):
        if filename == str(script) or not issubclass(category, NOISE):
            warned.add(output.getvalue().count(END_OF_BLOCK))
            print(f"{category.__name__}: {message}", file=output)

    with (
        contextlib.chdir(script.parent),
        contextlib.redirect_stdout(output),
        np.printoptions(),
        warnings.catch_warnings(action="default"),
    ):
        warnings.showwarning = show
        variables = runpy.run_path(str(script), run_name="__main__")
    printed = output.getvalue().replace(f"{script.parent}{os.sep}", "")
    return variables, printed.split(END_OF_BLOCK), warned


def _portable(text):
    """Without trailing spaces, or the width of this processor's vectors."""
    text = re.sub(r"\d+( or \d+)* lanes|<\d+ x |\.v\d+f", "lanes", text)
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
