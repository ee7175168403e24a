"""The summary of many documents: the commonest names by type, and how people feel about each."""

from __future__ import annotations

from collections import Counter, defaultdict
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ner_app.display import html, pages, ranking, terminal
from ner_app.display.blocks import Cell, Table
from ner_app.display.passages import Passage, label_mark
from ner_app.display.ranking import Bar, Quotation, Ranking, Segment
from ner_app.runtime.predictor import as_frame
from ner_app.system import replacing
from ner_app.tasks.ner.counting import EntityCount, Tally
from ner_app.tasks.ner.variants import Key
from ner_app.text.excerpts import MAX_CONTEXT_CHARACTERS, Sentences

if TYPE_CHECKING:
    import pandas

    from ner_app.tasks.ner.results import Document

# A page shows this many names of each type, and a notebook fewer.
PAGE_NAMES = 25
NOTEBOOK_NAMES = 10
# These limit the sentences behind one part of a bar, on a whole page, and in a notebook's cell.
MOST_LISTED = 2000
PAGE_SENTENCES = 30_000
NOTEBOOK_SENTENCES = 3000

_TITLE = "Who and what is mentioned"
_UNJUDGED = "not judged"
_TYPE_TITLES = {
    "PER": "People",
    "PERSON": "People",
    "ORG": "Organisations",
    "LOC": "Places",
    "GPE": "Countries, regions and cities",
    "NORP": "Nationalities and groups",
    "FAC": "Buildings and roads",
    "MISC": "Other names",
}


class _Mention(NamedTuple):
    """A mention in its sentence. The offsets count from the start of the sentence."""

    position: int  # its rank among all the mentions
    place: str
    sentence: str
    start: int
    end: int


class EntitySummary:
    """The entities of many documents, counted. It draws itself in a notebook.

    `ner_app.summarise(documents)` and `tagger.pipe(texts).summary()` make one.
    """

    def __init__(self, group: bool = False) -> None:
        self._tally = Tally(group)
        self._text_count = 0
        self._mention_count = 0
        self._warned_count = 0
        self._mentions: dict[tuple[Key, str | None], list[_Mention]] = defaultdict(list)

    def add(self, document: Document, place: str) -> None:
        """Count one more document. `place`, such as "line 3", is shown beside its sentences."""
        self._text_count += 1
        self._warned_count += bool(document.warnings)
        keys = self._tally.add(document)
        text = document.text
        # A short text is shown whole.
        tagger = document.tagged_by if keys and len(text) > MAX_CONTEXT_CHARACTERS else None
        sentences = Sentences(text, tagger.tokenizer if tagger else None)
        for key, entity in zip(keys, document.entities, strict=True):
            self._mention_count += 1
            listed = self._mentions[key, entity.sentiment]
            if len(listed) < MOST_LISTED:
                first, last = sentences.offsets_around(entity.start, entity.end)
                offsets = entity.start - first, entity.end - first
                listed.append(_Mention(self._mention_count, place, text[first:last], *offsets))

    def to_frame(self) -> pandas.DataFrame:
        """Return the table of `tag --counts`, with a row for every distinct entity."""
        return as_frame(self._tally.rows(), self._tally.columns())

    def to_html(self) -> str:
        """Return a page that stands alone, and needs neither a network nor a script."""
        opening = pages.start(_TITLE, style_sheet=ranking.STYLE_SHEET)
        return opening + self._drawn(PAGE_NAMES, PAGE_SENTENCES) + pages.END

    def save(self, path: str | Path) -> None:
        """Write that page. An earlier file at `path` stays until the new one is whole."""
        content = self.to_html().encode()
        with replacing(path) as new_path:
            new_path.write_bytes(content)

    def __repr__(self) -> str:
        entities = self._tally.entities()
        sentiments = self._tally.sentiments
        rows: list[list[Cell]] = [
            [count.name, count.label, count.mentions, *(count.sentiments[s] for s in sentiments)]
            for count in entities[:PAGE_NAMES]
        ]
        table = Table("The commonest names", ["Name", "Label", "Mentions", *sentiments], rows)
        return terminal.blocks([self._totals(entities), table])

    def _repr_html_(self) -> str:
        drawn = self._drawn(NOTEBOOK_NAMES, NOTEBOOK_SENTENCES, has_links=False)
        return html.fragment(drawn, style_sheet=ranking.STYLE_SHEET)

    def _totals(self, entities: list[EntityCount]) -> str:
        mentions = _counted(self._mention_count, "mention")
        texts = _counted(self._text_count, "text")
        return f"The tagger found {mentions} of {_counted(len(entities), 'name')} in {texts}."

    def _drawn(self, names_per_type: int, most_sentences: int, has_links: bool = True) -> str:
        entities = self._tally.entities()
        by_label: dict[str, list[EntityCount]] = defaultdict(list)
        mentions_by_label = Counter[str]()
        for count in entities:
            by_label[count.label].append(count)
            mentions_by_label[count.label] += count.mentions

        shown = {label: by_label[label][:names_per_type] for label in by_label}
        sizes = [n for counts in shown.values() for c in counts for n in c.sentiments.values()]
        longest_list = _longest_list(sizes, most_sentences)
        rankings = []
        for label, mentions in mentions_by_label.most_common():
            note = f"{_counted(mentions, 'mention')} of {_counted(len(by_label[label]), 'name')}."
            if len(by_label[label]) > names_per_type:
                note += f" These are the {names_per_type} commonest."
            bars = [self._bar(count, longest_list) for count in shown[label]]
            rankings.append(Ranking(_type_title(label), note, bars))
        return ranking.draw(self._introduction(entities), rankings, has_links)

    def _introduction(self, entities: list[EntityCount]) -> list[str]:
        paragraphs = [self._totals(entities)]
        if entities and self._tally.sentiments:
            paragraphs.append(
                "Each bar shows how the texts speak of a name. A model judged that, and makes "
                "mistakes, so open a name to read its sentences."
            )
        elif entities:
            paragraphs.append("Open a name to read its sentences.")
        if self._warned_count:
            texts = _counted(self._warned_count, "text")
            paragraphs.append(f"A model could not read the language of {texts}, or of a part.")
        return paragraphs

    def _bar(self, count: EntityCount, longest_list: int) -> Bar:
        segments = []
        for sentiment in (*self._tally.sentiments, None):
            if not count.sentiments[sentiment]:
                continue
            lists = [self._mentions.get((key, sentiment), []) for key in count.keys]
            mentions = islice(merge(*lists), longest_list)
            quotations = [_quotation(mention, count.label) for mention in mentions]
            kind = sentiment or (_UNJUDGED if self._tally.sentiments else "")
            segments.append(Segment(kind, count.sentiments[sentiment], quotations))
        return Bar(count.name, count.spellings.most_common(), segments)


def _quotation(mention: _Mention, label: str) -> Quotation:
    mark = label_mark(mention.start, mention.end, label)._replace(note="")
    text = mention.sentence[: mention.end] + mention.sentence[mention.end :].rstrip()
    return Quotation(mention.place, Passage(text, [mark]))


def _longest_list(sizes: list[int], most_sentences: int) -> int:
    """Return the length to which lists of these sizes must be cut, to hold so many in all."""
    left = most_sentences
    for index, size in enumerate(sorted(sizes)):
        equal_share = left // (len(sizes) - index)
        if size > equal_share:
            return min(max(equal_share, 1), MOST_LISTED)
        left -= size
    return MOST_LISTED


def _type_title(label: str) -> str:
    return f"{_TYPE_TITLES[label]} ({label})" if label in _TYPE_TITLES else label


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
