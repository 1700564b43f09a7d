"""The site as a reader meets it: from file://, in Chromium."""

import shutil
import subprocess
import sys

import pytest
from docs.names import public_names, report_classes
from docs.pages import PAGES, ROOT
from playwright.sync_api import sync_playwright

BROWSERS = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
CHROMIUM = next(filter(None, BROWSERS), None)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "-qW", "-c", "docs/site", ".", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder.as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def tab(browser):
    """Nothing may come from the network, be missing, or fail in a script."""
    tab, faults = browser.new_page(), []
    tab.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    tab.on("requestfailed", lambda request: faults.append(request.url))
    tab.on("pageerror", lambda error: faults.append(error))
    yield tab
    tab.close()
    assert not faults


@pytest.fixture
def search(tab, site):
    """Gives the titles that are found."""
    tab.goto(f"{site}/search.html")

    def search(words):
        tab.fill("#finder [name=q]", words)
        return tab.locator("#found a").all_inner_texts()

    return search


def test_every_name_finds_its_own_entry_first(search):
    for name in [*public_names(), *(kind.__name__ for kind in report_classes())]:
        assert search(name.rpartition(".")[2])[0] == name
    assert search("pg.grad")[0] == search("plaingrad.grad()")[0] == "pg.grad"
    assert search("plaingrad.nn.Dense")[0] == "nn.Dense"


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("grad", {"pg.grad", "optim.grad_norm", "pg.check_grad"}),
        ("vjp", {"pg.vjp", "pg.custom_vjp"}),
        ("norm", {"nn.LayerNorm", "optim.grad_norm", "optim.clip_grad_norm"}),
        ("partit", {"bridges.over_partitions"}),
        ("defvjp", {"pg.custom_vjp"}),
        ("kept_bytes", {"Explanation", "Line"}),
        ("PLAINGRAD_NUM_THREADS", {"Settings"}),
        ("np.linalg.slogdet", {"numpy.linalg"}),
        ("disk caches", {"The disk cache"}),
        ("cross entropy", {"nn.cross_entropy"}),
    ],
)
def test_a_fragment_finds_what_it_is_part_of(search, words, first):
    assert set(search(words)[: len(first)]) == first


def test_odd_queries_find_nothing_and_break_nothing(search):
    for words in "zzqx", "(*[\\", "<img src=zzqx>", "größe", "":
        assert search(words) == []


def test_search_can_be_narrowed(search, tab):
    assert {"pg.checkpoint", "Memory"} <= set(search("checkpoint"))
    for choice, areas in ("reference", {"Reference"}), ("guides", {"Guides", "Tutorials"}):
        tab.check(f"[name=in][value={choice}]")
        places = tab.locator("#found small").all_inner_texts()
        assert places and {place.split()[0] for place in places} <= areas
    tab.reload()
    assert tab.locator("#found small").all_inner_texts() == places


def test_the_search_box_leads_to_an_entry_and_that_to_its_source(tab, site):
    tab.goto(f"{site}/index.html")
    tab.fill(".sidebar-search", "partit")
    tab.press(".sidebar-search", "Enter")
    tab.click("#found a")
    assert tab.inner_text(":target .sig").startswith("over_partitions(loss, *data, persist=True")
    tab.click(":target .viewcode-link")
    assert "def over_partitions(" in tab.inner_text(":target")


def test_each_class_of_the_reports_shows_its_own_docstring(tab, site):
    tab.goto(f"{site}/docs/reference/reports.html")
    for kind in report_classes():
        shown = tab.inner_text(f"#{kind.__name__.lower()} dd")
        assert shown.split()[:5] == kind.__doc__.replace("`", "").split()[:5]


def test_every_page_fits_a_phone_and_every_signature_links_to_its_source(tab, site):
    tab.set_viewport_size({"width": 360, "height": 700})
    linked = 0
    for page in PAGES:
        tab.goto(f"{site}/{page.removesuffix('.md')}.html")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, page
        assert not tab.locator(".sig:not(:has(.viewcode-link))").all_inner_texts()
        linked += tab.locator("section > dl > .sig").count()
    assert linked >= len(public_names()) + len(report_classes())
