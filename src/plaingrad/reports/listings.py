"""How a report shows itself: as text, and in a notebook as annotated source."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from plaingrad.ir import Position
from plaingrad.reports.sources import first_line, function_around, source_line

Tone = Literal["good", "plain", "warning", "bad"]
WIDTH, WIDEST_CODE = 100, 64
LONGEST_WHOLE = 40  # lines of a function. Of a longer one, only the remarked lines are shown.
# Text keeps the page's colour, and tints are translucent, so any theme can read them.
TINTS = {"good": "46,160,67", "plain": "128,128,128", "warning": "210,153,34", "bad": "248,81,73"}
CELL = "padding:1px 8px;border:0;background:none;vertical-align:baseline;color:inherit;"
MONO = "font-family:var(--jp-code-font-family,ui-monospace,monospace);"


class Remark(NamedTuple):
    text: str
    tone: Tone = "plain"


class Row(NamedTuple):
    number: int
    source: str
    remarks: list[Remark]


class Listing(NamedTuple):
    file: str
    function: str
    rows: list[Row]


class Table(NamedTuple):
    """The first row has the headings."""

    rows: list[list[str]]


Block = str | Table | Listing


class Report:
    def _headline(self) -> Remark:
        raise NotImplementedError

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(map(_as_text, [self._headline().text, *self._blocks()]))

    def __repr__(self) -> str:
        return str(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        text, tone = self._headline()
        style = f"padding:6px 10px;border-left:4px solid rgb({TINTS[tone]});{_tint(tone, 0.12)}"
        headline = f'<div style="{style}font-weight:600">{escape(text)}</div>'
        blocks = "".join(map(_as_html, self._blocks()))
        return f'<div class="plaingrad tex2jax_ignore mathjax_ignore">{headline}{blocks}</div>'


def listings(remarks: Iterable[tuple[Position, Sequence[Remark]]], whole: bool) -> list[Listing]:
    """One for each function, in the order in which they come up. It has the lines that are given,
    or with `whole` the others too."""
    found: dict[tuple[str, int, int, str], dict[int, list[Remark]]] = defaultdict(dict)
    for position, given in remarks:
        node = function_around(position)
        span = (first_line(node), node.end_lineno or 0) if node else (0, -1)
        name = node.name if node else position.function
        own = found[position.file, *span, name].setdefault(position.line, [])
        own += [x for x in given if x not in own]
    return [_listing(*key, lines, whole) for key, lines in found.items()]


def _listing(
    file: str, first: int, last: int, name: str, remarks: dict[int, list[Remark]], whole: bool
) -> Listing:
    others = range(first, last + 1) if whole and last - first < LONGEST_WHOLE else ()
    numbers = sorted({*remarks, *others})
    texts = textwrap.dedent("\n".join(source_line(file, k) for k in numbers)).split("\n")
    rows = [Row(k, text, remarks.get(k, [])) for k, text in zip(numbers, texts, strict=True)]
    return Listing(file, name, rows)


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return textwrap.fill(block, WIDTH, break_long_words=False, break_on_hyphens=False)
    if isinstance(block, Table):
        widths = [max(map(len, column)) for column in zip(*block.rows, strict=True)]
        return "\n".join(f"  {'   '.join(map(str.ljust, x, widths))}".rstrip() for x in block.rows)
    width = max(len(x.source) * (len(x.source) <= WIDEST_CODE) for x in block.rows)
    lines, digits = [f"  {block.file}, in {block.function}"], len(str(block.rows[-1].number))
    for number, source, remarks in block.rows:
        notes = [""] * (len(source) > width) + [f"  <- {x.text}" for x in remarks]
        for code, note in zip_longest([f"{number:>{digits}}  {source}"], notes, fillvalue=""):
            lines.append(f"    {code:<{digits + 2 + width}}{note}".rstrip())
    return "\n".join(lines)


def _tint(tone: Tone, strength: float) -> str:
    return f"background:rgba({TINTS[tone]},{strength});"


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f'<p style="margin:8px 0">{escape(block)}</p>'
    if isinstance(block, Table):
        rows = [
            [_cell(escape(x), MONO if k else "opacity:.7;") for x in row]
            for k, row in enumerate(block.rows)
        ]
        return _table([("", row) for row in rows])
    place = f'<span style="opacity:.7">{escape(block.file)}</span>'
    title = f'<div style="margin-top:10px;{MONO}"><b>{escape(block.function)}</b> {place}</div>'
    return title + _table(list(map(_annotated, block.rows)))


def _annotated(row: Row) -> tuple[str, list[str]]:
    chip = "display:inline-block;margin:1px 4px 1px 0;padding:0 7px;border-radius:9px;"
    chips = [
        f'<span style="{chip}{_tint(x.tone, 0.25)}">{escape(x.text)}</span>' for x in row.remarks
    ]
    cells = [
        _cell(str(row.number), f"{MONO}opacity:.55;text-align:right;"),
        _cell(escape(row.source), f"{MONO}white-space:pre;"),
        _cell("".join(chips), ""),
    ]
    return _tint("bad", 0.1) if any(x.tone == "bad" for x in row.remarks) else "", cells


def _cell(markup: str, style: str) -> str:
    return f'<td style="{CELL}text-align:left;{style}">{markup}</td>'


def _table(rows: list[tuple[str, list[str]]]) -> str:
    body = "".join(f'<tr style="background:none;{x}">{"".join(cells)}</tr>' for x, cells in rows)
    style = "border-collapse:collapse;margin:4px 0;width:auto;table-layout:auto;color:inherit"
    return f'<div style="overflow-x:auto"><table style="{style}">{body}</table></div>'


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def name_of(function: Any) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__))
