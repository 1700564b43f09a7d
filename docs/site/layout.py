"""Marks the tables and messages that would be too wide, for static/site.css to lay out."""

from docutils import nodes

LONGEST_LINE = 100
LONGEST_SHORT_CELL = 40


def mark(app, doctree, page):
    for block in doctree.findall(nodes.literal_block):
        if any(len(line) > LONGEST_LINE for line in block.astext().splitlines()):
            block["classes"].append("wrapped")
    for table in doctree.findall(nodes.table):
        head, *rows = table.findall(nodes.row)
        if not head.astext().strip():
            table["classes"].append("headless")
        if any(len(cell.astext()) > LONGEST_SHORT_CELL for row in rows for cell in row):
            table["classes"].append("prose")
            for row in rows if len(head) > 2 else ():
                label_cells(row, head)


def label_cells(row, head):
    """A phone shows the cells of a row one under another, each with the name of its column."""
    for cell, title in zip(row[1:], head[1:], strict=True):
        if cell.astext() and title.astext():
            cell[0].insert(0, nodes.inline(text=f"{title.astext()}: ", classes=["column"]))


def setup(app):
    app.connect("doctree-resolved", mark)
