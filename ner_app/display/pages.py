"""Writes whole HTML files. Each stands alone, and its Content-Security-Policy forbids any request.

An explorer is a list that the reader can filter, such as a model's mistakes. A report's page holds
its explorers' entries as JSON, which the scripts in `static` draw.
"""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from ner_app.display import html
from ner_app.display.blocks import Block, Entry, Explorer, Heading, Link, Table, round_robin
from ner_app.display.html import escaped, static_file
from ner_app.display.passages import INK, Passage, label_colours
from ner_app.system import replacing

# An explorer is cut to these limits, at which a page still opens in a few seconds.
MOST_ENTRIES = 50_000
MOST_CHARACTERS = 20_000_000

END = "</main>\n</body>\n</html>\n"

_POLICY = "default-src 'none'; base-uri 'none'; img-src data:; style-src 'unsafe-inline'"
_SCRIPTS = ("entries.js", "article.js", "csv.js", "explorer.js")


class Origin(Protocol):
    """Where a text came from. Its `str` names both the file and the line."""

    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def unit(self) -> str: ...  # what `line` counts, such as "line" or "row"


def start(title: str, script: str = "", style_sheet: str = "") -> str:
    """Return the opening of a page, which any number of results and then `END` can follow.

    The page's policy lets it run `script`, and no other.
    """
    style_sheets = ["blocks.css", "page.css"]
    if style_sheet:
        style_sheets.append(style_sheet)
    policy = _POLICY
    if script:
        style_sheets.append("explorer.css")
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        policy += f"; script-src 'sha256-{script_hash}'"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{escaped(title)}</title>
<style>
{"".join(map(static_file, style_sheets))}</style>
</head>
<body>
<main class="ner-app">
<h1>{escaped(title)}</h1>
"""


def where(place: Origin) -> str:
    """Name a text's file and line, or only its line."""
    # A source that is no file has a name such as <stdin>.
    is_from_file = place.file and not place.file.startswith("<")
    return str(place) if is_from_file else f"{place.unit} {place.line}"


def result(place: Origin, passage: Passage, labels: Sequence[str], warnings: Sequence[str]) -> str:
    """Draw one text of `--format html`, under the place that it came from."""
    header = f'<bdi class="place">{escaped(where(place))}</bdi>'
    if passage.heading:
        header += f'<strong dir="auto">{escaped(passage.heading)}</strong>'
    body = html.paragraph(passage._replace(heading=""), labels)
    notices = "".join(map(_notice, warnings))
    return f"<article><header>{header}</header>{body}{notices}</article>\n"


def save(path: str | Path, title: str, parts: Sequence[Block], labels: Sequence[str] = ()) -> None:
    """Write a report's page. An earlier file at `path` stays until the new one is whole."""
    content = page(title, parts, labels).encode()
    with replacing(path) as new_path:
        new_path.write_bytes(content)


def page(title: str, parts: Sequence[Block], labels: Sequence[str] = ()) -> str:
    """Draw a report's page. `labels` get a colour and a filter; give the model's first."""
    explorers = {
        part.name: _split_at_page_limits(part) for part in parts if isinstance(part, Explorer)
    }
    nonempty_explorers = {name for name, (kept, _) in explorers.items() if kept}
    truncated_links: set[Link] = set()
    for name, (_, omitted) in explorers.items():
        truncated_links.update(_links_to_entries(omitted, name))

    navigation_links = []
    drawn = []
    for number, part in enumerate(parts):
        if isinstance(part, Explorer):
            navigation_links.append(f'<a href="#{part.name}">{escaped(part.title)}</a>')
            kept, omitted = explorers[part.name]
            drawn.append(_explorer(part, kept, omitted, labels))
        elif isinstance(part, Heading):
            navigation_links.append(f'<a href="#part-{number}">{escaped(part.title)}</a>')
            drawn.append(f'<h2 id="part-{number}">{escaped(part.title)}</h2>')
        elif isinstance(part, Table):
            table = _without_broken_links(part, nonempty_explorers, truncated_links)
            drawn.append(html.blocks([table], labels, links=True))
        else:
            drawn.append(html.blocks([part], labels))

    if len(navigation_links) > 1:
        drawn.insert(0, f"<nav>{''.join(navigation_links)}</nav>")
    script = ""
    if nonempty_explorers:
        script = "\n".join(map(static_file, _SCRIPTS))
        drawn.append(f"<script>{script}</script>")
    return "\n".join([start(title, script), *drawn, END])


def _split_at_page_limits(explorer: Explorer) -> tuple[list[Entry], list[Entry]]:
    """Split the entries into those that a page can hold, and the others.

    Entries are grouped by their kind and first label, and taken from the groups in turn (round
    robin), so that a rare group is not crowded out.
    """
    entries = explorer.entries
    stored_texts: set[str] = set()
    characters = 0
    kept_indices: set[int] = set()
    for index in round_robin([(entry.kind, *entry.labels[:1]) for entry in entries]):
        text = entries[index].text
        added = 0 if text in stored_texts else len(text)
        if len(kept_indices) < MOST_ENTRIES and characters + added <= MOST_CHARACTERS:
            stored_texts.add(text)
            kept_indices.add(index)
            characters += added
    kept = [entry for index, entry in enumerate(entries) if index in kept_indices]
    omitted = [entry for index, entry in enumerate(entries) if index not in kept_indices]
    return kept, omitted


def _links_to_entries(entries: Iterable[Entry], explorer_name: str) -> set[Link]:
    """Return every link, by kind or by confusion matrix cell, that would list any of `entries`."""
    links = set()
    for entry in entries:
        links.add(Link(explorer_name, "kind", entry.kind))
        for gold, predicted, _, _ in entry.cells:
            links.add(Link(explorer_name, "cell", (gold, predicted)))
    return links


def _without_broken_links(
    table: Table, nonempty_explorers: Collection[str], truncated_links: Collection[Link]
) -> Table:
    """Drop each link that would lead nowhere, or to a shorter list than its count promises."""
    links = {
        cell: link
        for cell, link in table.links.items()
        if link.explorer in nonempty_explorers and link not in truncated_links
    }
    return table._replace(links=links)


def _explorer(
    explorer: Explorer, kept: Sequence[Entry], omitted: Sequence[Entry], labels: Sequence[str]
) -> str:
    title = f"<h2>{escaped(explorer.title)}</h2>"
    omission = _notice(_omission_message(explorer, omitted)) if omitted else ""
    summary = html.blocks(explorer.summary, labels)
    if not kept:
        return f'<section id="{explorer.name}">{title}{omission}{summary}</section>'
    data = _script_data(explorer.columns, kept, labels)
    return f"""<section id="{explorer.name}" class="explorer">{title}
{html.blocks([explorer.note])}{omission}
<div class="static">{_notice("Allow this page's script to see and filter them all.")}{summary}</div>
{static_file("explorer.html")}<script type="application/json">{data}</script>
</section>"""


def _omission_message(explorer: Explorer, omitted: Sequence[Entry]) -> str:
    """Say which entries the page leaves out, and where to find them."""
    counts = Counter(entry.kind for entry in omitted)
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in counts.most_common())
    return (
        f"{len(omitted):,} of the {len(explorer.entries):,} are left out ({kinds}). A page holds "
        f"at most {MOST_ENTRIES:,}, in {MOST_CHARACTERS:,} characters of text, and keeps the "
        "first of each kind and label. The scores count them all, and a count whose list is cut "
        f"has no link. In Python, {explorer.source} has every one."
    )


def _script_data(columns: Sequence[str], entries: Sequence[Entry], labels: Sequence[str]) -> str:
    """Write the JSON that static/entries.js reads, safe to stand inside a script element."""
    # A text is stored once, however many entries it has.
    text_ids: dict[str, int] = {}
    rows = []
    for entry in entries:
        sides = []
        for side in entry.sides:
            sides.append([(label, _rounded(score), *span) for label, score, *span in side])
        text_id = text_ids.setdefault(entry.text, len(text_ids))
        filters = [entry.kind, entry.labels, entry.cells]
        scores = [_rounded(entry.score), _rounded(entry.gold_score)]
        rows.append([text_id, entry.place, entry.position, *filters, *scores, *sides])
    data = {
        "columns": columns,
        "ink": INK,
        "colours": list(label_colours(labels).items()),
        "texts": list(text_ids),
        "entries": rows,
    }
    json_text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    # Escaping "<" keeps a "</script>" in the data from closing the element.
    json_text = json_text.replace("<", "\\u003c")
    # A lone surrogate cannot be encoded as UTF-8. It is written as \ud800, which is valid JSON.
    return json_text.encode(errors="backslashreplace").decode()


def _rounded(score: float | None) -> float | None:
    """Round to four significant digits."""
    return None if score is None else float(f"{score:.4g}")


def _notice(message: str) -> str:
    return f'<p class="notice">{escaped(message)}</p>'
