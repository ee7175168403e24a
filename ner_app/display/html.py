"""Draws results and blocks as HTML, for a notebook or for the body of a page.

Every string from the user's data goes through `escaped`, so that it stays text. The `<bdi>`
elements and `dir="auto"` keep right-to-left text, such as Arabic, from reordering its neighbours.
"""

import json
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files

from ner_app.display.blocks import Block, Explorer, Figure, Heading, HeatMap, Link, Plot, Table
from ner_app.display.passages import INK, Mark, Passage, label_colours
from ner_app.text.scripts import inert

# These are the hues, in degrees, of marks that have no label, such as an explanation's words.
_HUES = {"red": 0, "yellow": 42, "green": 135, "cyan": 185, "blue": 220, "magenta": 295}
# A note of this many characters stays on one line, even on a phone.
_MAX_UNWRAPPED_NOTE = 24


@cache
def static_file(name: str) -> str:
    """Return the text of a style sheet, script or template in the folder `static`."""
    return (files("ner_app.display") / "static" / name).read_text("utf-8")


def escaped(text: str) -> str:
    """Spell out control characters, and escape whatever HTML would read as markup."""
    return escape(inert(text))


def fragment(body: str, style_sheet: str = "") -> str:
    """Wrap the output of `paragraph` or `blocks` in its style, for a notebook."""
    # The other two classes keep a notebook from typesetting "$5 or $6" as mathematics.
    opening = '<div class="ner-app tex2jax_ignore mathjax_ignore">'
    style = static_file("blocks.css")
    if style_sheet:
        style += static_file(style_sheet)
    return f"<style>\n{style}</style>\n{opening}\n{body}\n</div>"


def paragraph(passage: Passage, labels: Sequence[str] = ()) -> str:
    """Draw one result. Give the model's `labels`, and they get the colours of its web page."""
    drawn = _passage(passage, _colours(labels, [passage]))
    if not passage.heading:
        return f'<p dir="auto">{drawn}</p>'
    heading = f'<strong dir="auto">{escaped(passage.heading)}</strong>'
    return f"<p>{heading}&emsp;<bdi>{drawn}</bdi></p>"


def blocks(parts: Iterable[Block], labels: Sequence[str] = (), links: bool = False) -> str:
    """Draw a report. With `links`, the cells of its tables lead to the explorers of a page."""
    return "\n".join(_block(part, labels, links) for part in parts)


def _block(part: Block, labels: Sequence[str], links: bool) -> str:
    match part:
        case Heading():
            return f"<h3>{escaped(part.title)}</h3>"
        case Explorer():
            return blocks([Heading(part.title), part.note, *part.summary], labels)
        case Table():
            return _table(part, labels, links)
        case Figure():
            return _figure(part)
    return f"<p>{escaped(part)}</p>" if part else ""


def _captioned(caption: str, body: str) -> str:
    return f"<figure><figcaption>{escaped(caption)}</figcaption>{body}</figure>"


def _scrolling(title: str, table: str) -> str:
    """Let a wide table scroll. A keyboard can scroll only what it can focus, hence `tabindex`."""
    opening = f'<div class="scrolls" tabindex="0" role="group" aria-label="{escaped(title)}">'
    return _captioned(title, f"{opening}{table}</div>")


def _figure(figure: Figure) -> str:
    """Draw each panel apart, so that on a narrow screen they wrap instead of shrinking."""
    panels = "".join(
        _heat_map(panel) if isinstance(panel, HeatMap) else _plot(panel, figure)
        for panel in figure.panels
    )
    return _captioned(figure.caption, f'<div class="panels">{panels}</div>')


def _plot(panel: Plot, figure: Figure) -> str:
    from ner_app.display.drawing import draw_panel

    # As an image, an SVG can run nothing, whatever words it holds.
    source = f"data:image/svg+xml;base64,{b64encode(draw_panel(panel, figure)).decode()}"
    description = f"Chart of {panel.y_label} and {panel.x_label}"
    return f'<img alt="{escaped(description)}" src="{source}">'


def _heat_map(panel: HeatMap) -> str:
    """Draw a shaded table with a row for each token, which a phone can show at full size."""
    rows = []
    # The grid is transposed: each of the panel's columns (a token) becomes a row of the table.
    for token, *values in zip(panel.columns, *panel.values, strict=True):
        cells = [f"<td><bdi>{escaped(token.replace(' ', '␣'))}</bdi></td>"]
        for value in values:
            # The cell is blue, and its opacity grows with the value up to 0.7.
            shade = f"background: rgba(43, 123, 214, {0.7 * value:.2f})"
            cells.append(f'<td class="number" style="{shade}">{value:.2f}</td>')
        rows.append(f"<tr>{''.join(cells)}</tr>\n")
    names = "".join(f'<th class="number">{escaped(name)}</th>' for name in panel.rows)
    head = f"<thead><tr><th>Token</th>{names}</tr></thead>"
    body = f"<tbody>{''.join(rows)}</tbody>"
    return _scrolling(panel.title, f'<table class="heat">{head}{body}</table>')


def _colours(labels: Sequence[str], passages: Iterable[Passage]) -> dict[str, str]:
    """Choose colours for `labels`, and then for any other label that the passages mark."""
    marked: set[str] = set()
    for passage in passages:
        marked.update(mark.label for mark in passage.marks if mark.label)
    return label_colours([*labels, *sorted(marked)]) if marked else {}


def _passage(passage: Passage, colours: Mapping[str, str]) -> str:
    drawn = []
    for piece in passage.pieces():
        if isinstance(piece, str):
            drawn.append(escaped(piece))
        elif piece.opens:
            drawn.append(f'<mark style="{_mark_style(piece.mark, colours)}">')
        else:
            drawn.append(f"{_note(piece.mark.note)}</mark>")
    return "".join(drawn)


def _mark_style(mark: Mark, colours: Mapping[str, str]) -> str:
    if mark.label:
        return f"background: {colours[mark.label]}; color: {INK}"
    # The opacity runs from 0.1 for the weakest mark to 0.35 for the strongest.
    opacity = 0.1 + 0.25 * mark.strength
    return f"background: hsla({_HUES[mark.colour]}, 80%, 52%, {opacity:.2f})"


def _note(note: str) -> str:
    if not note:
        return ""
    class_attribute = ' class="long"' if len(note) > _MAX_UNWRAPPED_NOTE else ""
    return f'<small dir="auto"{class_attribute}>{escaped(note)}</small>'


def _table(table: Table, labels: Sequence[str], links: bool) -> str:
    _header, *rows = table.passages()
    colours = _colours(labels, (cell for row in rows for cell in row))
    has_running_text = any(isinstance(cell, Passage) for row in table.rows for cell in row)
    numeric_columns = table.numeric_columns()

    header_cells = []
    for name, is_numeric in zip(table.header, numeric_columns, strict=True):
        opening = '<th class="number">' if is_numeric else "<th>"
        header_cells.append(f"{opening}<bdi>{escaped(name)}</bdi></th>")

    drawn_rows = []
    for row_number, row in enumerate(rows):
        cells = []
        for column, passage in enumerate(row):
            content = _passage(passage, colours)
            if links and (row_number, column) in table.links:
                content = _link(table.links[row_number, column], content)
            if has_running_text:
                cells.append(_stacking_cell(content, numeric_columns[column], table.header[column]))
            elif numeric_columns[column]:
                cells.append(f'<td class="number">{content}</td>')
            else:
                cells.append(f"<td><bdi>{content}</bdi></td>")
        drawn_rows.append(f"<tr>{''.join(cells)}</tr>\n")

    opening = '<table class="passages">' if has_running_text else "<table>"
    head = f"<thead><tr>{''.join(header_cells)}</tr></thead>"
    body = f"<tbody>{''.join(drawn_rows)}</tbody>"
    return _scrolling(table.title, f"{opening}{head}\n{body}</table>")


def _stacking_cell(content: str, is_numeric: bool, column_name: str) -> str:
    """Draw a cell that names its column, since a phone shows its row as a stack with no header."""
    alignment = 'class="number"' if is_numeric else 'dir="auto"'
    return f'<td {alignment} data-column="{escaped(column_name)}">{content}</td>'


def _link(link: Link, content: str) -> str:
    chosen_filter = escape(json.dumps({link.by: link.value}))
    return f'<a href="#{link.explorer}" data-filter="{chosen_filter}">{content}</a>'
