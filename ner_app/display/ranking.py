"""Draws ranked names as stacked bars, each of which opens to show the sentences that it counts.

The bars are `<details>` elements, so no script is needed, and a notebook shows them as a page does.
Each part of a bar is also written out as a number and a word, so nothing rests on its colour.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ner_app.display import html
from ner_app.display.html import escaped
from ner_app.display.passages import Passage, label_colours

STYLE_SHEET = "ranking.css"
# The style sheet has a colour and a pattern for each of these kinds.
_STYLED_KINDS = {"negative", "neutral", "positive", "not judged", ""}
_MOST_SPELLINGS = 20
# A longer list starts folded, so that it does not push the bar's other lists out of sight.
_LONGEST_OPEN_LIST = 10


class Quotation(NamedTuple):
    """A sentence with its mention marked, and where it came from."""

    place: str
    passage: Passage


class Segment(NamedTuple):
    """The part of a bar that counts one kind of mention. It may quote only the first of them."""

    kind: str  # such as "positive", or empty if the bar has only this part
    size: int
    quotations: Sequence[Quotation]


class Bar(NamedTuple):
    """One name and its mentions."""

    name: str
    spellings: Sequence[tuple[str, int]]
    segments: Sequence[Segment]

    @property
    def total(self) -> int:
        return sum(segment.size for segment in self.segments)


class Ranking(NamedTuple):
    """Bars on one scale, the longest first."""

    title: str
    note: str
    bars: Sequence[Bar]


def draw(introduction: Sequence[str], rankings: Sequence[Ranking], has_links: bool) -> str:
    """Draw some paragraphs and the rankings. With `has_links`, a menu leads to each ranking."""
    kinds = (s.kind for ranking in rankings for bar in ranking.bars for s in bar.segments)
    colours = label_colours(kind for kind in kinds if kind not in _STYLED_KINDS)
    drawn = [html.blocks(introduction)]
    if has_links and len(rankings) > 1:
        links = [f'<a href="#type-{n}">{escaped(r.title)}</a>' for n, r in enumerate(rankings)]
        drawn.append(f"<nav>{''.join(links)}</nav>")
    for number, ranking in enumerate(rankings):
        anchor = f' id="type-{number}"' if has_links else ""
        drawn.append(f'<section class="ranking"><h2{anchor}>{escaped(ranking.title)}</h2>')
        drawn.append(html.blocks([ranking.note]))
        longest = max(bar.total for bar in ranking.bars)
        drawn += [_bar(bar, longest, colours) for bar in ranking.bars]
        drawn.append("</section>")
    return "\n".join(drawn)


def _bar(bar: Bar, longest: int, colours: dict[str, str]) -> str:
    parts = []
    counts = []
    for segment in bar.segments:
        parts.append(_swatch(segment.kind, colours, f"flex-grow: {segment.size}"))
        if segment.kind:
            counts.append(f"<span>{_count(segment, colours)}</span> ")
    width = f"width: {100 * bar.total / longest:.1f}%"
    summary = (
        f'<summary><bdi class="name">{escaped(bar.name)}</bdi> '
        f'<span class="total">{bar.total:,}</span> '
        f'<span class="bar" style="{width}">{"".join(parts)}</span>'
        f'<span class="counts">{"".join(counts)}</span></summary>'
    )
    lists = "".join(_sentences(segment, colours) for segment in bar.segments)
    return f'<details class="ranked">{summary}<div>{_spellings(bar)}{lists}</div></details>'


def _swatch(kind: str, colours: dict[str, str], style: str = "") -> str:
    """Draw a patch in a kind's colour and pattern."""
    if kind in colours:
        style += f"; background: {colours[kind]}"
    return f'<i data-kind="{escaped(kind)}" style="{style}"></i>'


def _count(segment: Segment, colours: dict[str, str]) -> str:
    return f"{_swatch(segment.kind, colours)}{segment.size:,} <bdi>{escaped(segment.kind)}</bdi>"


def _spellings(bar: Bar) -> str:
    if len(bar.spellings) == 1:
        return ""
    shown = bar.spellings[:_MOST_SPELLINGS]
    items = [f"<bdi>{escaped(spelling)}</bdi>&nbsp;({count:,})" for spelling, count in shown]
    if len(bar.spellings) > len(shown):
        items.append(f"and {len(bar.spellings) - len(shown):,} other ways")
    return f'<p class="spellings">It is written as {", ".join(items)}.</p>'


def _sentences(segment: Segment, colours: dict[str, str]) -> str:
    """Draw a segment's list, which can be folded away if the bar has other kinds."""
    items = []
    for place, passage in segment.quotations:
        items.append(f'<li>{html.paragraph(passage)}<bdi class="place">{escaped(place)}</bdi></li>')
    drawn = f"<ol>{''.join(items)}</ol>"
    if len(items) < segment.size:
        drawn = (
            f'<p class="notice">These are the first {len(items):,} of {segment.size:,}.</p>{drawn}'
        )
    if not segment.kind:
        return drawn
    opening = "<details open>" if len(items) <= _LONGEST_OPEN_LIST else "<details>"
    return f"{opening}<summary>{_count(segment, colours)}</summary>{drawn}</details>"
