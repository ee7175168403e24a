"""Converts records that give their entities in some other way into lists of character spans.

The entities may have token offsets, belong to a document of many sentences, be grouped by type,
or have no offsets at all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import chain
from typing import NamedTuple

from ner_app.errors import DataError
from ner_app.formats import names
from ner_app.formats.columns import (
    choose_column,
    find_text_column,
    holds_token_lists,
    text_columns,
)
from ner_app.formats.contract import ENTITIES, LIKELY, PLAUSIBLE, Format, register_format
from ner_app.formats.corpus import Place, quoted
from ner_app.formats.labels import label_key
from ner_app.formats.offsets import SPACED_LETTER, Mark
from ner_app.formats.spans import as_mark, span_fields, tokenised_record
from ner_app.formats.table import (
    SAMPLE_ROWS,
    Cell,
    Rows,
    Table,
    as_list,
    as_object,
    as_text,
    flattened,
    forget_columns,
    is_blank,
    is_blank_row,
    peek,
)
from ner_app.formats.token_rows import items_of, locate_tokens
from ner_app.text.schemes import OUTSIDE

# Spans that count tokens, as SpERT, GLiNER and W2NER write them

_EXCLUSIVE = "token-spans"
_INCLUSIVE = "token-spans-inclusive"
_TOKEN_FIELDS = ("tokens", "words", "token", "tokenized_text", "sentence", "text")


class _TokenSpans(NamedTuple):
    """A row's tokens, and its marks, whose offsets count tokens and not characters."""

    number: int
    tokens: list[Cell]
    marks: list[Mark]
    document: Cell


def _token_marks(cell: object, place: Place) -> list[Mark | None]:
    """Return a mark for each item of a cell, or None for an item that is no span."""
    return [as_mark(_with_start_and_end(item), place) for item in as_list(cell) or ()]


def _with_start_and_end(item: Cell) -> Cell:
    """Convert W2NER's list of token indices to a start and an end, if they are consecutive.

    For example, an `index` of [2, 3] gives the start 2 and the end 4.
    """
    indices = item.get("index") if isinstance(item, dict) else None
    if not isinstance(indices, list) or not indices or not isinstance(indices[0], int):
        return item
    start, end = indices[0], indices[0] + len(indices)
    return {**item, "start": start, "end": end} if indices == list(range(start, end)) else item


def _token_span_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of the tokens and of the spans, if the table has both."""
    token_fields = filter(None, (table.options.text_column, *_TOKEN_FIELDS))
    token_column = next((name for name in token_fields if holds_token_lists(table, name)), None)
    if token_column is None:
        return None

    def holds_spans(column: str) -> bool:
        cells = table.sample(column)
        marks = list(chain.from_iterable(_token_marks(cell, table.place()) for cell in cells))
        # More than half of the items must be spans.
        return marks.count(None) * 2 < len(marks)

    asked_column = table.options.label_column
    span_columns = list(filter(holds_spans, [asked_column] if asked_column else table.columns))
    span_column = choose_column(table, names.SPANS, span_columns) if span_columns else None
    return (token_column, span_column) if span_column else None


def _recognise_token_spans(table: Table) -> float:
    columns = _token_span_columns(table)
    has_tags = any(holds_token_lists(table, name) for name in table.candidates(names.TAG))
    if not columns or has_tags:
        return 0
    text_column = table.find(names.TEXT, None, text_columns(table))
    if text_column is None or _spans_miss_word_boundaries(table, text_column, *columns):
        return LIKELY
    return 0


def _spans_miss_word_boundaries(
    table: Table, text_column: str, token_column: str, span_column: str
) -> bool:
    """Return whether most spans would miss the word boundaries if read as character offsets.

    If so, the offsets must count tokens.
    """
    text_of = table.getter(text_column)
    tokens_of = table.getter(token_column)
    spans_of = table.getter(span_column)
    head, table.rows = peek(table.rows, SAMPLE_ROWS)
    misses = []
    for number, row in head:
        text = str(text_of(row))
        tokens = as_list(tokens_of(row)) or []
        word_spans = locate_tokens(text, tokens) or [m.span() for m in re.finditer(r"\w+|\S", text)]
        boundaries = set(chain.from_iterable(word_spans))
        for mark in filter(None, _token_marks(spans_of(row), table.place(number))):
            start, end = mark.start, mark.end
            if end > len(tokens) or mark.surface in (text[start:end], text[start : end + 1]):
                return False  # This span can only count characters.
            misses.append(start >= end or start not in boundaries or end not in boundaries)
    return len(misses) > 1 and sum(misses) * 2 > len(misses)


def _read_token_spans(table: Table) -> Table:
    columns = _token_span_columns(table)
    if not columns:
        raise table.cannot_tell(names.TOKEN, names.SPANS)
    token_column, span_column = columns
    are_objects = all(
        isinstance(item, dict) for cell in table.sample(span_column) for item in as_list(cell) or ()
    )
    sentences = list(_token_span_rows(table, token_column, span_column))
    is_inclusive = _has_inclusive_ends(table, sentences, token_column, are_objects)
    table.understood["ends"] = "inclusive" if is_inclusive else "exclusive"

    def rows() -> Rows:
        for number, tokens, marks, document in sentences:
            if is_inclusive:
                marks = [mark._replace(end=mark.end + 1) for mark in marks]
            # A span's own text may be spaced otherwise than its tokens.
            marks = [mark._replace(is_verbatim=False) for mark in marks]
            record = tokenised_record(table, number, tokens, marks)
            yield number, {**record, "document_id": document}

    forget_columns(table)
    return flattened(table, "token spans", rows())


def _token_span_rows(table: Table, token_column: str, span_column: str) -> Iterator[_TokenSpans]:
    tokens_of = table.getter(token_column)
    spans_of = table.getter(span_column)
    document_of = table.getter(next(filter(names.DOCUMENT.names, table.columns), None))
    for number, row in table.rows:
        marks = _token_marks(spans_of(row), table.place(number))
        if None in marks:
            raise DataError(
                f"{table.place(number)}: {quoted(spans_of(row), 80)} holds something that is not "
                "a span of neighbouring tokens with a label. Mend the record."
            )
        if not is_blank_row(row):
            tokens = as_list(tokens_of(row)) or []
            yield _TokenSpans(number, tokens, list(filter(None, marks)), document_of(row))


def _has_inclusive_ends(
    table: Table, sentences: list[_TokenSpans], token_column: str, are_objects: bool
) -> bool:
    """Decide whether a span's end is its last token (inclusive) or the one after it."""
    if table.options.data_format in (_EXCLUSIVE, _INCLUSIVE):
        return table.options.data_format == _INCLUSIVE
    inclusive_fits = _fit_score(sentences, added_to_ends=1)
    exclusive_fits = _fit_score(sentences, added_to_ends=0)
    if inclusive_fits != exclusive_fits:
        return inclusive_fits > exclusive_fits
    if token_column == "tokenized_text":
        return True  # This is GLiNER's name, and its ends are inclusive.
    if are_objects:
        return False  # SpERT's ends are exclusive, as are those of the corpora that follow it.
    raise DataError(
        f"{table.name}: its spans count tokens, and nothing shows if their ends are inclusive. "
        f"Give --data-format {_INCLUSIVE} if [0, 1] is two tokens, or else {_EXCLUSIVE}."
    )


def _fit_score(sentences: list[_TokenSpans], added_to_ends: int) -> int:
    """Score how well the spans fit their tokens when `added_to_ends` is added to each end.

    A span earns one point if it lies inside its sentence, and one if its tokens spell its text.
    """
    count = 0
    for sentence in sentences:
        for mark in sentence.marks:
            end = mark.end + added_to_ends
            if mark.start < end <= len(sentence.tokens):
                count += 1
            words = "".join(map(str, sentence.tokens[mark.start : end]))
            if mark.surface and words == "".join(mark.surface.split()):
                count += 1
    return count


# Whole documents as lists of sentences: DocRED's, DyGIE's and spaCy 2's


def _recognise_docred(table: Table) -> float:
    return LIKELY if table.holds("sents", list) and table.holds("vertexSet", list) else 0


def _read_docred(table: Table) -> Table:
    def rows() -> Rows:
        for document, (number, record) in enumerate(table.records()):
            marks: list[list[Mark]] = [[] for _ in record["sents"]]
            for mention in chain.from_iterable(record["vertexSet"]):
                start, end = mention["pos"]
                mark = Mark(start, end, mention["type"], None, table.place(number))
                marks[mention["sent_id"]].append(mark)
            for tokens, sentence_marks in zip(record["sents"], marks, strict=True):
                sentence = tokenised_record(table, number, tokens, sentence_marks)
                yield number, {**sentence, "document_id": document}

    return flattened(table, "DocRED", rows())


def _recognise_dygie(table: Table) -> float:
    if not (table.holds("sentences", list) and table.holds("ner", list)):
        return 0
    items = list(chain.from_iterable(table.sample("sentences")))
    for sentence_spans in chain.from_iterable(table.sample("ner")):
        items += as_list(sentence_spans) or ()
    return LIKELY if all(isinstance(item, list) for item in items) else 0


def _read_dygie(table: Table) -> Table:
    """Read offsets that count tokens from the start of the document, and have inclusive ends."""

    def rows() -> Rows:
        for document, (number, record) in enumerate(table.records()):
            tokens_before = 0
            for tokens, spans in zip(record["sentences"], record["ner"], strict=True):
                marks = [
                    Mark(first, last + 1, label, None, table.place(number)).moved(-tokens_before)
                    for first, last, label, *_ in spans
                ]
                sentence = tokenised_record(table, number, tokens, marks)
                yield number, {**sentence, "document_id": document}
                tokens_before += len(tokens)

    return flattened(table, "DyGIE", rows())


def _recognise_spacy_2(table: Table) -> float:
    return LIKELY if table.holds("paragraphs", list) else 0


def _read_spacy_2(table: Table) -> Table:
    def rows() -> Rows:
        for document, (number, record) in enumerate(table.records()):
            for paragraph in record["paragraphs"]:
                for sentence in paragraph["sentences"]:
                    tokens = [token["orth"] for token in sentence["tokens"]]
                    tags = [token.get("ner", "-") for token in sentence["tokens"]]
                    if "-" in tags:  # spaCy writes - where a token's tag is unknown.
                        tags = []
                    yield number, {"tokens": tokens, "tags": tags, "document_id": document}

    return flattened(table, "spaCy 2", rows())


# CLUENER: `"label": {"name": {"Ada": [[0, 2]]}}`, by type, then by text, then the offsets


def _cluener_column(table: Table) -> str | None:
    for name in table.columns:
        if not table.holds(name, dict):
            continue
        offset_lists: list[Cell] = []
        for cell in table.sample(name):
            for mentions in cell.values():
                if isinstance(mentions, dict):
                    offset_lists += mentions.values()
        if offset_lists and all(map(_is_offset_list, offset_lists)):
            return name
    return None


def _is_offset_list(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(pair, list) and len(pair) == 2 for pair in value)


def _recognise_cluener(table: Table) -> float:
    return LIKELY if _cluener_column(table) else 0


def _read_cluener(table: Table) -> Table:
    column = _cluener_column(table) or "label"

    def spans_in(cell: Cell) -> Iterator[Cell]:
        for label, mentions in (cell or {}).items():
            for text, offsets in mentions.items():
                for start, end in offsets:
                    yield {"start": start, "end": end, "label": label, "text": text}

    def rows() -> Rows:
        for number, record in table.records():
            cell = record.get(column)
            yield number, {**record, column: None if cell is None else list(spans_in(cell))}

    return flattened(table, "CLUENER", rows()).prefer(label=column)


# Mentions with no offsets, as a language model writes them. Every occurrence is meant.

# This matches the position between two letters, in a script that puts spaces between words.
_INSIDE_WORD = re.compile(f"(?<={SPACED_LETTER})(?={SPACED_LETTER})")


class _Mention(NamedTuple):
    """An entity that is given by its words alone."""

    surface: str
    label: Cell


def _mentions_in(
    cell: Cell, text: str, usual_labels: Container[Cell] = ()
) -> list[_Mention] | None:
    """Return the mentions in a cell, or None if it holds anything else."""
    if is_blank(cell):
        return []
    fields = _as_loose_object(cell)
    if fields is None:
        items = as_list(cell)
    elif "entities" in fields or _is_mention_object(fields):
        items = items_of(fields)
    else:
        # The object is either {"PER": ["Ada"]} or {"Ada": "PER"}. `_as_mention` tells which.
        items = []
        for key, value in fields.items():
            values = value if isinstance(value, list) else [value]
            items += [[item, key] for item in values if not is_blank(item)]
    if items is None:
        return None
    mentions = [_as_mention(item, text, usual_labels) for item in items]
    return None if None in mentions else list(filter(None, mentions))


def _as_loose_object(cell: Cell) -> dict[Cell, Cell] | None:
    """Read a cell's object, even one such as `{'Moody's': 'ORG'}`, whose apostrophe is bare."""
    fields = as_object(cell)
    is_in_single_quotes = isinstance(cell, str) and cell.startswith("{'") and cell.endswith("'}")
    if fields is not None or not is_in_single_quotes:
        return fields
    pairs = [entry.split("': '") for entry in cell[2:-2].split("', '")]
    return dict(pairs) if all(len(pair) == 2 for pair in pairs) else None


def _is_mention_object(item: dict[Cell, Cell]) -> bool:
    """Return whether an object is one mention, such as `{"text": "Ada", "label": "PER"}`."""
    fields = span_fields(tuple(item))
    return bool(fields["surface"] and set(fields["label"]) - set(fields["name"]))


def _as_mention(item: Cell, text: str, usual_labels: Container[Cell]) -> _Mention | None:
    """Read a pair, or an object with usual names. The value that is in the text is the mention."""
    if isinstance(item, list | tuple) and len(item) == 2:
        # The pair may be in either order, so both values are candidates for both roles. A label
        # may be in the text too, as "neutral" is in "Macquarie neutral on Lupin".
        texts = [value for value in item if isinstance(value, str)]
        surfaces = [value for value in texts if value not in usual_labels] or texts
        labels = list(reversed(item))
    elif isinstance(item, dict):
        fields = span_fields(tuple(item))
        surfaces = [item[key] for key in fields["surface"] or fields["name"]]
        labels = [item[key] for key in fields["label"]]
    else:
        return None
    surfaces = [value for value in surfaces if isinstance(value, str) and value.strip()]
    labels = [value for value in labels if isinstance(value, str | int) and not is_blank(value)]
    if not surfaces or not labels:
        return None
    surface = next((value for value in surfaces if value in text), surfaces[0])
    label = next((value for value in labels if value != surface), labels[0])
    return _Mention(surface.strip(), label)


def _mention_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of the texts and of their mentions, if the table has both."""

    def has_structure(column: str) -> bool:
        return any(as_list(cell) or _as_loose_object(cell) for cell in table.sample(column))

    if table.format.startswith("conll"):
        return None
    structured_columns = list(filter(has_structure, table.columns))
    # Tags and spans with offsets are more exact than mentions, so leave those to other readers.
    has_exact_labels = any(_holds_offsets_or_tags(table, name) for name in structured_columns)
    if not structured_columns or has_exact_labels:
        return None
    text_column = find_text_column(table, besides=structured_columns)
    if text_column is None:
        return None
    head, table.rows = peek(table.rows, SAMPLE_ROWS)
    text_of = table.getter(text_column)

    def holds_mentions(column: str) -> bool:
        cell_of = table.getter(column)
        is_in_text = []
        for _, row in head:
            text = str(text_of(row))
            for mention in _mentions_in(cell_of(row), text) or ():
                if mention.label == OUTSIDE:
                    return False  # These are all the words, each with its tag.
                is_in_text.append(label_key(mention.surface) in label_key(text))
        is_named = names.SPANS.tier(column) is not None or table.options.label_column is not None
        return any(is_in_text) and (is_named or sum(is_in_text) * 2 >= len(is_in_text))

    mention_columns = list(filter(holds_mentions, structured_columns))
    column = choose_column(table, names.SPANS, mention_columns) if mention_columns else None
    return (text_column, column) if column in mention_columns else None


def _holds_offsets_or_tags(table: Table, column: str) -> bool:
    if table.options.label_column not in (None, column):
        return False
    items = list(chain.from_iterable(items_of(cell) or () for cell in table.sample(column)))
    return OUTSIDE in items or any(as_mark(item, table.place()) for item in items)


def _recognise_mentions(table: Table) -> float:
    return PLAUSIBLE if _mention_columns(table) else 0


def _read_mentions(table: Table) -> Table:
    columns = _mention_columns(table)
    if not columns:
        raise table.cannot_tell(names.TEXT, names.SPANS)
    text_column, column = columns
    usual_labels = _usual_labels(table, text_column, column)

    def rows() -> Rows:
        for number, record in table.records():
            cell = record.get(column)
            text = as_text(record.get(text_column), table.place(number))
            mentions = _mentions_in(cell, text, usual_labels)
            if mentions is None:
                raise DataError(
                    f"{table.place(number)}: {quoted(cell, 80)} is no list of mentions, as other "
                    'records have. Write each as {"text": "Teddy", "label": "PER"}.'
                )
            marks = _locate_mentions(text, mentions, table, number)
            if marks is not None:
                yield number, {**record, column: None if is_blank(cell) else marks}

    forget_columns(table)
    return flattened(table, "mentions", rows()).prefer(text_column, column)


def _usual_labels(table: Table, text_column: str, column: str) -> set[Cell]:
    """Return the values that the first rows use more often as a label than as a mention."""
    head, table.rows = peek(table.rows, SAMPLE_ROWS)
    text_of = table.getter(text_column)
    cell_of = table.getter(column)
    balance = Counter[Cell]()
    for _, row in head:
        text = str(text_of(row))
        for surface, label in _mentions_in(cell_of(row), text) or ():
            if surface in text and str(label) not in text:
                balance[label] += 1
                balance[surface] -= 1
    return {value for value, count in balance.items() if count > 0}


def _locate_mentions(
    text: str, mentions: list[_Mention], table: Table, number: int
) -> list[Mark] | None:
    """Mark every occurrence of each mention. Return None if their labels cannot be told apart."""
    labels_by_surface = defaultdict(list)
    for surface, label in mentions:
        labels_by_surface[surface].append(label)

    marks = []
    for surface, labels in labels_by_surface.items():
        occurrences = _occurrences(text, surface)
        if not occurrences:
            table.note_loss(
                "mentions that are not in their text, left out", number, quoted(surface)
            )
            continue
        if len(set(labels)) == 1:
            labels = [labels[0]] * len(occurrences)
        elif len(occurrences) == 1:
            occurrences *= len(labels)  # The only occurrence gets every label.
        elif len(labels) != len(occurrences):
            kind = "records in which one mention has several labels, left out"
            table.note_loss(kind, number, quoted(surface), "Give its spans their offsets.")
            return None
        # A mention that is listed once for each occurrence takes its labels in order.
        for (start, end), label in zip(occurrences, labels, strict=True):
            marks.append(Mark(start, end, label, text[start:end], table.place(number)))
    return marks


def _occurrences(text: str, surface: str) -> list[tuple[int, int]]:
    """Find a mention as whole words: as it is written or, failing that, spelt more loosely."""
    for spelling, flags in (
        (surface, re.NOFLAG),
        (surface, re.IGNORECASE),
        (label_key(surface) or surface, re.IGNORECASE),  # This has no final full stop.
    ):
        # Any run of white space in the text may stand between the mention's words.
        pattern = r"\s+".join(map(re.escape, spelling.split()))
        spans = [match.span() for match in re.finditer(pattern, text, flags)]
        whole_words = [
            (start, end)
            for start, end in spans
            if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, end)
        ]
        if whole_words:
            return whole_words
    return []


register_format(
    Format(_EXCLUSIVE, Table, _recognise_token_spans, _read_token_spans, [ENTITIES], [_INCLUSIVE])
)
register_format(Format("docred", Table, _recognise_docred, _read_docred, [ENTITIES]))
register_format(Format("dygie", Table, _recognise_dygie, _read_dygie, [ENTITIES]))
register_format(Format("spacy-2", Table, _recognise_spacy_2, _read_spacy_2, [ENTITIES]))
register_format(Format("cluener", Table, _recognise_cluener, _read_cluener, [ENTITIES]))
register_format(Format("mentions", Table, _recognise_mentions, _read_mentions, [ENTITIES]))
