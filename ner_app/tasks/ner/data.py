"""A tagger's data, and the formats that only entities are written in."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ner_app.formats.contract import ENTITIES
from ner_app.formats.corpus import Corpus
from ner_app.formats.notes import Notes
from ner_app.formats.table import Cell, Record, Table
from ner_app.formats.token_rows import DOCUMENT_START
from ner_app.formats.writers import conll
from ner_app.formats.writers.streams import text_output
from ner_app.tasks.data import TaskData, label_studio_spans
from ner_app.tasks.ner.examples import TaggedText
from ner_app.tasks.ner.faults import note_cut_spans
from ner_app.tasks.ner.reader import read_entities
from ner_app.text.nesting import outermost
from ner_app.text.schemes import OUTSIDE, to_spans
from ner_app.text.spans import Offsets, Span

if TYPE_CHECKING:
    from ner_app.text.tokenizer import Tokenizer


class EntityData(TaskData[TaggedText]):
    wants, example, label_noun = ENTITIES, TaggedText, "entities"

    def examples(self, table: Table) -> list[TaggedText]:
        return read_entities(table)

    def write_conll(
        self, corpus: Corpus[TaggedText], path: Path | None, scheme: str, split: str
    ) -> None:
        from ner_app.text.tokenizer import Tokenizer

        tokenizer = Tokenizer.build(split)
        texts = [
            [one.tokens] if one.tokens else tokenizer.sentences(one.text) for one in corpus.examples
        ]
        was_split = any(len(sentences) > 1 for sentences in texts)
        notes = Notes()
        previous = None
        with text_output(path) as stream:
            for index, (example, sentences) in enumerate(zip(corpus.examples, texts, strict=True)):
                # The sentences of one text must stay on one side of a later split.
                document = example.document or (index if was_split else None)
                if document != previous:
                    stream.write(conll.sentence_lines([DOCUMENT_START], [OUTSIDE]))
                previous = document
                for tokens, spans in _with_spans(sentences, example.spans):
                    words, tags = conll.token_tags(example.text, tokens, spans, scheme)
                    stream.write(conll.sentence_lines(words, tags))
                    if len(words) > len(tokens):
                        notes.add(
                            "sentences with a token that was cut to fit a span", example.place
                        )
                    if len(to_spans(tags)) < len(outermost(spans)):
                        notes.add(f"sentences with entities that {scheme} merges", example.place)
        notes.warn()

    def label_studio_results(self, example: TaggedText) -> list[Record]:
        return label_studio_spans(example.text, example.spans)

    def dataset_columns(
        self, corpus: Corpus[TaggedText], columns: dict[str, list[Cell]], scheme: str
    ) -> dict[str, list[str]]:
        if not all(example.tokens for example in corpus.examples):
            return {}
        del columns["entities"]
        columns["ner_tags"] = [
            conll.token_tags(one.text, one.tokens or (), one.spans, scheme)[1]
            for one in corpus.examples
        ]
        tags = {tag for sentence in columns["ner_tags"] for tag in sentence} - {OUTSIDE}
        return {"ner_tags": [OUTSIDE, *sorted(tags, key=lambda tag: (tag[2:], tag))]}

    def note_faults(
        self, examples: list[TaggedText], tokenizer: "Tokenizer", split: str, notes: Notes
    ) -> str:
        from ner_app.tasks.ner.written import with_clitics

        raw = [example for example in examples if example.tokens is None]
        return note_cut_spans(raw, with_clitics(tokenizer, raw), split, notes)


def _with_spans(
    sentences: Sequence[Offsets], spans: list[Span]
) -> Iterator[tuple[Offsets, list[Span]]]:
    """Each sentence and its spans. A span across a sentence break joins the two."""
    tokens: list[tuple[int, int]] = []
    first = last = 0
    for sentence in sentences:
        tokens += sentence
        while last < len(spans) and spans[last].start < tokens[-1][1]:
            last += 1
        if all(span.end <= tokens[-1][1] for span in spans[first:last]):
            yield tokens, spans[first:last]
            tokens, first = [], last
    if tokens:
        yield tokens, spans[first:]
