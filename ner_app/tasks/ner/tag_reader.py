"""Turns sentences of tokens and tags, from any container, into texts with spans."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ner_app.errors import DataError
from ner_app.formats.contract import TOKEN_TAGS
from ner_app.formats.corpus import Place
from ner_app.formats.labels import spell
from ner_app.formats.notes import listed, quoted
from ner_app.formats.records import NO_TEXT
from ner_app.formats.table import Cell, Table, is_blank
from ner_app.formats.token_rows import (
    Sentence,
    is_spelt_out,
    is_tag,
    join_cells,
)
from ner_app.tasks.ner.examples import TaggedText
from ner_app.text import schemes
from ner_app.text.schemes import parse_tag
from ner_app.text.spans import Span

_SCRIPT_SENTENCES = 200  # from which to tell whether a file is spelt out


class _Pending(NamedTuple):
    """A sentence whose tags cannot be read until all of the file's tags are known."""

    example: TaggedText
    tags: tuple[Cell, ...]
    numbers: Sequence[int]
    kept: list[int] | None


def tagged_texts(sentences: Iterable[Sentence], table: Table, tag_column: str) -> list[TaggedText]:
    sentences = iter(sentences)
    head = list(islice(sentences, _SCRIPT_SENTENCES))
    by_character = is_spelt_out([token for sentence in head for token in sentence.tokens])
    pending = []
    for tokens, cells, numbers, document in chain(head, sentences):
        (text, offsets), kept = join_cells(tokens, table, numbers, by_character)
        # Tuples, because the garbage collector would go through lists again and again.
        example = TaggedText(text, [], tuple(offsets), document, table.place(numbers[0]))
        example.written = table.written.get(numbers[0])
        pending.append(_Pending(example, tuple(cells), _packed(numbers), kept))

    tag_names = table.options.label_names() or table.class_names.get(tag_column, [])
    spelling = _spell_tags(pending, table, tag_names)
    changes = any(cell != tag for cell, tag in spelling.items())
    examples, tagged = [], []
    for example, tags, numbers, kept in pending:
        if changes:
            tags = tuple(map(spelling.__getitem__, tags))
        if changes and "" in tags:
            table.notes.add("unlabelled sentences, left out", example.place)
        elif at := example.tokens:
            spans = schemes.to_spans(tags)
            if spans:
                tagged.append((tags, spans, numbers))
            spans = spans if kept is None else _without_blanks(spans, kept)
            example.spans = [Span(at[start][0], at[end - 1][1], name) for start, end, name in spans]
            examples.append(example)
        else:
            table.notes.add(NO_TEXT, example.place)

    scheme = schemes.detect_scheme((tags, spans) for tags, spans, _ in tagged)
    table.understood["scheme"] = scheme.upper()
    for tags, spans, numbers in tagged:
        for index in schemes.illegal_positions(tags, spans, scheme):
            table.note(
                f"tag sequences that are illegal in {scheme.upper()}, read as entities anyway",
                numbers[index],
                " ".join(tags[max(0, index - 1) : index + 2]),
            )
    return examples


def _packed(numbers: Sequence[int]) -> Sequence[int]:
    """Lines nearly always follow one another, and a range of them takes no memory."""
    run = range(numbers[0], numbers[-1] + 1)
    return run if len(run) == len(numbers) else tuple(numbers)


def _without_blanks(spans: list[Span], kept: list[int]) -> list[Span]:
    moved = [(bisect_left(kept, a), bisect_left(kept, b), label) for a, b, label in spans]
    return [Span(start, end, label) for start, end, label in moved if start < end]


def _spell_tags(
    sentences: list[_Pending], table: Table, tag_names: Sequence[str]
) -> dict[Cell, str]:
    """Each distinct cell as a tag; "" where a data set marks it as unlabelled."""
    counts: Counter[Cell] = Counter()
    places: dict[Cell, Place] = {}
    for sentence in sentences:
        try:
            counts.update(sentence.tags)
        except TypeError:
            raise DataError(
                f"{sentence.example.place}: {quoted(list(sentence.tags))} is not a list of "
                "tags. Mend the record, or choose another column with --label-column."
            ) from None
        if len(counts) > len(places):
            for cell, number in zip(sentence.tags, sentence.numbers, strict=True):
                if cell not in places:
                    places[cell] = table.place(number)

    renames = table.options.renames()
    spelling = {}
    for cell, place in places.items():
        if is_blank(cell):
            raise DataError(f"{place}: a token has no tag. Give it one: O if it is in no entity.")
        tag = spell(cell, tag_names, place)
        if len(levels := split_levels(tag)) > 1:
            kind = "kinds of tag whose inner entities are left out"
            table.notes.add(kind, place, quoted(tag), "--nested keeps them.")
            tag = levels[0]
        # Whole tags are renamed here. Entity types are renamed later, for every format alike.
        if tag in renames and (parse_tag(tag)[0] or _is_whole_tag(tag, renames[tag])):
            tag = renames[tag]
        spelling[cell] = tag

    bare = [cell for cell, tag in spelling.items() if tag and not parse_tag(tag)[0]]
    prefixed = sum(counts[cell] for cell, tag in spelling.items() if all(parse_tag(tag)))
    if bare and not prefixed and all(spelling[cell].lstrip("-").isdecimal() for cell in bare):
        raise DataError(
            f"{places[bare[0]]}: the tags are integers with no names. "
            "Name them in order, such as --labels O,B-PER,I-PER."
        )
    has_outside = any(parse_tag(tag)[0] == schemes.OUTSIDE for tag in spelling.values())
    commonest = max(bare, key=counts.__getitem__, default=None)
    unprefixed = sum(counts[cell] for cell in bare)
    # Some tag sets for parts of speech have an O, an S or an L-, but few tokens bear them.
    is_labelled_throughout = 2 * unprefixed > counts.total() and (prefixed or not has_outside)
    if is_labelled_throughout and 2 * counts[commonest] <= counts.total():
        raise DataError(
            f"{places[commonest]}: every token has a label, such as "
            f"{listed([spelling[cell] for cell in bare[:4]])}, so these are no entities. Use the "
            f"task {TOKEN_TAGS.task}, or choose the column of entities with --label-column."
        )
    if bare and (prefixed or not has_outside):
        cell = bare[0] if prefixed else commonest
        cause = "has no prefix such as B-, as other tags have" if prefixed else "is not O"
        other_task = f" To learn a label for every token, use the task {TOKEN_TAGS.task}."
        raise DataError(
            f"{places[cell]}: the tag {quoted(spelling[cell])} {cause}"
            f"{'' if prefixed else ', and no tag is'}. Mend it, choose the column of tags with "
            f"--label-column, or give --label-map {spelling[cell][:40]}=O if it means no entity."
            + other_task
            * (not prefixed)
        )
    return spelling


def split_levels(tag: str) -> list[str]:
    """`B-ORG|B-LOC` has a tag for each level of nested entities, the outermost first."""
    parts = tag.split("|")
    return parts if all(map(is_tag, parts)) else [tag]


def _is_whole_tag(old: str, new: str) -> bool:
    return old.isdecimal() or bool(parse_tag(new)[0])
