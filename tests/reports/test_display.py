import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
from IPython.lib.pretty import pretty

import plaingrad as pg

MARKUP = "<img src=x onerror='&amp;'>"


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(report._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def marked_up(p):
    return np.sqrt(p["<img src=x onerror='&amp;'>"])


def test_the_users_text_stays_text():
    marked_up.__name__ = MARKUP
    jump = pg.check_grad(lambda p: np.floor(p[MARKUP]), {MARKUP: 1.0}, mode="eager")
    reports = [f(marked_up, {MARKUP: 0.0}) for f in (pg.check_grad, pg.explain)]
    for report, count in zip([jump, *reports], [2, 3, 2], strict=True):
        page = Page(report)
        assert page.tags <= {"div", "p", "b", "span", "table", "tr", "td"}
        assert page.text.count(MARKUP) == count
        assert pretty(report) == repr(report) == str(report)


SESSION = """
import sys
import plaingrad
assert "plaingrad.reports.listings" not in sys.modules
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), ipython_dir=sys.argv[1])
shell.display_formatter.active_types = ["text/plain", "text/html"]
shell.run_cell("import numpy as np, plaingrad as pg\\ndef f(x):\\n    return np.sqrt(x).sum()")
for name in "check_grad", "explain":
    shell.run_cell(f"report = pg.{name}(f, np.zeros(99))").raise_error()
    shown = shell.display_formatter.format(shell.user_ns["report"])[0]
    print(["return np.sqrt(x).sum()" in shown[kind] for kind in ("text/plain", "text/html")])
"""


def test_a_notebook_shows_the_source_of_its_cells(tmp_path):
    done = subprocess.run([sys.executable, "-c", SESSION, tmp_path], capture_output=True, text=True)
    assert done.stdout == "[True, True]\n" * 2, done.stderr
