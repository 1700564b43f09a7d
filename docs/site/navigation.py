"""Makes the sidebar from `areas` in conf.py, so that the pages stay plain Markdown."""

import posixpath
import shutil

from sphinx.util.matching import patfilter


def pages_in(env, patterns):
    """In the order of the patterns, which are relative to docs/."""
    pages, paths = sorted(env.found_docs), [f"docs/{x}" for x in patterns.split()]
    return list(dict.fromkeys(x for p in paths for x in patfilter(pages, posixpath.normpath(p))))


def area_of(env, page):
    for area, patterns in env.config.areas.items():
        if {page, posixpath.dirname(page)} & {*pages_in(env, patterns)}:
            return area
    return ""


def toctree(pages, caption=""):
    lines = [":hidden:", f":caption: {caption}" if caption else "", "", *(f"/{x}" for x in pages)]
    return "\n".join(["\n\n```{toctree}", *lines, "```\n"]) if pages else ""


def add_toctrees(app, page, source):
    """The front page gets the areas, and any other the pages in the folder of its name."""
    if page == app.config.root_doc:
        areas = app.config.areas.items()
        source[0] += "".join(toctree(pages_in(app.env, patterns), area) for area, patterns in areas)
    else:
        source[0] += toctree(patfilter(sorted(app.env.found_docs), f"{page}/*"))


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_config_value("areas", {}, "env")
    app.connect("source-read", add_toctrees)
    app.connect("build-finished", add_index)
