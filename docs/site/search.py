"""Writes the sections of all pages as a script, which static/search.js looks through.

Sphinx's own search finds whole pages, cannot be narrowed, and fetches its excerpts, which a browser
refuses under file://.
"""

import json
import re

from docutils import nodes
from navigation import area_of
from sphinx import addnodes


def words_of(node):
    """Without its heading, its subsections or the links to source."""
    if isinstance(node, nodes.Text):
        return node.astext()
    left_out = nodes.title | nodes.section | addnodes.desc_signature | addnodes.index
    text = "".join(words_of(x) for x in node.children if not isinstance(x, left_out))
    return text if isinstance(node, nodes.Inline) else f"{text} "


def members_of(section):
    """The methods of an entry, and the attributes or settings that head the rows of a table."""
    for child in section.children:
        if isinstance(child, addnodes.desc):
            yield from (x.astext() for x in child[-1].findall(addnodes.desc_name))
        elif isinstance(child, nodes.table):
            for row in next(child.findall(nodes.tbody)):
                if re.fullmatch(r"\w+(, \w+)*", row[0].astext()):
                    yield from (code.astext() for code in row[0].findall(nodes.literal))


def sections_of(app, page):
    area, uri = area_of(app.env, page), app.builder.get_target_uri(page)
    for section in app.env.get_doctree(page).findall(nodes.section):
        yield {
            "url": f"{uri}#{section['ids'][0]}",
            "area": area,
            "page": app.env.titles[page].astext(),
            "title": section[0].astext(),
            "isEntry": any(isinstance(x, addnodes.desc) for x in section.children),
            "members": list(members_of(section)) if area == "Reference" else [],
            "text": " ".join(words_of(section).split()),
        }


def write_sections(app, error):
    if not error:
        sections = [x for page in sorted(app.env.found_docs) for x in sections_of(app, page)]
        script = f"const SECTIONS = {json.dumps(sections)};\n"
        (app.outdir / "_static" / "sections.js").write_text(script, encoding="utf-8")


def setup(app):
    app.connect("build-finished", write_sections)
