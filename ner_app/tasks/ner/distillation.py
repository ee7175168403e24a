"""Distilling an entity tagger. A teacher gives each word's probabilities of the BIOES tags."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ner_app.distillation.passages import Passage
from ner_app.distillation.soft_labels import (
    Augment,
    Name,
    SoftLabels,
    Teach,
    cut_long_runs,
    is_unknown,
)
from ner_app.distillation.subwords import SubwordReader, lengths_of
from ner_app.distillation.teachers import Teacher
from ner_app.errors import ModelError, SettingsError
from ner_app.settings import Settings
from ner_app.system import need_tensorflow
from ner_app.tasks.ner import tags
from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.decoding import Decoder
from ner_app.tasks.ner.partial_labels import (
    MatchSwapper,
    span_probabilities,
    unknown_targets,
)
from ner_app.tasks.ner.question import EntityQuestion
from ner_app.tasks.ner.rule_teacher import RuleTeacher
from ner_app.tasks.ner.scores import score_entities
from ner_app.tasks.ner.steps import widened_places
from ner_app.tasks.ner.training import TaggingData
from ner_app.text.schemes import OUTSIDE, parse_tag
from ner_app.text.spans import Offsets, Span, join_tokens
from ner_app.text.tokenizer import Tokenizer
from ner_app.text.windows import SENTENCE_WINDOW, batches_by_length, padded

if TYPE_CHECKING:
    from spacy.tokens import Doc

# A name that the teacher finds is used for mention replacement in the gold sentences if each of its
# tags has a probability above this.
_CONFIDENT_PROBABILITY = 0.9
# Every target gets this much, which leaves a legal path even where neighbours' tags clash.
_TARGET_FLOOR = 1e-6
# This is added to probabilities before their logarithm is taken, since they may be 0.
_LOG_FLOOR = 1e-9
# In any tag scheme, these prefixes start a new entity. The others continue one that is open.
_STARTING_PREFIXES = ("B", "S", "U")
# These prefixes end their entity. The others leave it open.
_ENDING_PREFIXES = ("E", "L", "S", "U")
# This matches a short run of punctuation that a space or the end of the text follows.
_MARKS_UP_TO_A_SPACE = re.compile(r"[^\w\s]{1,8}(?!\S)")


class SoftTags(SoftLabels):
    """Probabilities are `[words, tags]`, and a passage is usually a sentence."""

    hugging_face_head = "ForTokenClassification"
    subword_revision = "-marks"
    spacy_attribute = "doc.ents"
    score_name = "f1"
    fewest_labels = 1
    no_label = OUTSIDE
    question = EntityQuestion
    # This student must go beyond the list, so it learns no vectors for words, and it often meets
    # a match in another's place or without its pretrained vector.
    rule_student_defaults: ClassVar = {
        "learning_rate": 0.002,
        "dropout": 0.3,
        "vector_dropout": 0.15,
        "name_swap": 0.5,
        "layout_noise": 0,
    }
    _joins_sentences = False

    def follow(self, teachers: Sequence[Teacher], renamings: Sequence[np.ndarray]) -> None:
        """Keep a text's sentences together for a remote teacher.

        Each request pays for the whole prompt, and a language model gains from the context.
        """
        self._joins_sentences = any(teacher.is_remote for teacher in teachers)

    def cut(self, tokenizer: Tokenizer, text: str, tokens: Offsets | None = None) -> list[Offsets]:
        sentences = cut_long_runs(tokenizer.sentences_of(text, tokens), SENTENCE_WINDOW)
        return _joined(sentences) if self._joins_sentences else sentences

    def rule_teacher(self, sources: Sequence[object]) -> RuleTeacher:
        return RuleTeacher(sources)

    def from_subwords(
        self, reader: SubwordReader, outputs: Sequence[str], passages: Sequence[Passage]
    ) -> np.ndarray:
        sentences = [passage.words for passage in passages]
        probabilities = _without_entities_from_marks(reader.tag(sentences), outputs, passages)
        return to_bioes(probabilities, outputs, lengths_of(sentences))

    def from_spacy(self, document: "Doc", passage: Passage, labels: Sequence[str]) -> np.ndarray:
        """Return one-hot tags, since spaCy gives no probabilities.

        An entity takes every word that it overlaps.
        """
        spans = []
        for entity in document.ents:
            if entity.label_ not in labels:
                raise ModelError(
                    f"The spaCy pipeline found an entity of the type {entity.label_}, which none "
                    "of its components declares: give the component that sets it a `labels` "
                    'attribute and assigns=["doc.ents"].'
                )
            spans.append(Span(entity.start_char, entity.end_char, entity.label_))
        return span_probabilities(passage.offsets(), spans, labels)

    def examples(
        self, labels: Sequence[str], passages: Sequence[Passage], probabilities: np.ndarray
    ) -> list[TaggedText]:
        joined = [join_tokens(passage.words) for passage in passages]
        entities = _best_entities(labels, [tokens for _, tokens in joined], probabilities)
        examples = []
        for (text, tokens), spans in zip(joined, entities, strict=True):
            examples.append(TaggedText(text, spans, tokens))
        return examples

    def score(
        self, teach: Teach, labels: Sequence[str], tokenizer: Tokenizer, dev: Sequence
    ) -> float:
        gold = [example.spans for example in dev]
        return score_entities(gold, self.spans(teach, labels, tokenizer, dev)).f1

    def spans(
        self, teach: Teach, labels: Sequence[str], tokenizer: Tokenizer, dev: Sequence[TaggedText]
    ) -> list[list[Span]]:
        """Return the entities that a teacher finds in each example."""
        sentences = []
        passages = []
        sentence_counts = []
        for example in dev:
            example_sentences = self.cut(tokenizer, example.text, example.tokens)
            sentences += example_sentences
            passages += [Passage.from_offsets(example.text, tokens) for tokens in example_sentences]
            sentence_counts.append(len(example_sentences))

        by_sentence = iter(_best_entities(labels, sentences, teach(passages)))
        by_example = []
        for example, count in zip(dev, sentence_counts, strict=True):
            spans = []
            for sentence_spans in islice(by_sentence, count):
                spans += sentence_spans
            by_example.append(_with_whole_tokens(example, spans))
        return by_example

    def labels_in(self, outputs: Sequence[str]) -> tuple[str, ...]:
        return entity_labels(outputs)

    def columns(self, labels: Sequence[str]) -> list[str]:
        """Name the tags. All four tags of a label that was renamed to `O` are `O` too."""
        dropped = tags.tag_names([OUTSIDE])
        return [OUTSIDE if name in dropped else name for name in tags.tag_names(labels)]

    def tempered(self, probabilities: np.ndarray, temperature: float) -> np.ndarray:
        """A word whose tag is unknown stays so."""
        softened = super().tempered(probabilities, temperature)
        softened[is_unknown(probabilities)] = 0
        return softened

    def targets(self, probabilities: np.ndarray, lengths: Sequence[int]) -> Iterable[np.ndarray]:
        targets = probabilities + _TARGET_FLOOR
        targets[is_unknown(probabilities)] = unknown_targets(probabilities.shape[1])
        return super().targets(targets, lengths)

    def augmented(
        self, gold: TaggingData, shards: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> TaggingData:
        """Add the teacher's sure names to those that `name_swap` puts into gold sentences."""
        return gold.with_names(self.names_in(shards))

    def names_in(self, shards: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[Name]:
        for words, probabilities in shards:
            yield from sure_names(words, probabilities)

    def match_swapper(self, names: Iterable[Name], settings: Any) -> Augment:
        return MatchSwapper(names, settings.name_swap)


class SoftOuterTags(SoftTags):
    """A teacher labels the outermost entities. The inner levels learn from the gold data alone."""

    def check_without_gold(self, settings: Settings) -> None:
        raise SettingsError(
            "A teacher labels only the outermost entities, and a nested student learns the inner "
            "ones from gold data: give --gold, or --no-nested for a flat student."
        )


def _with_whole_tokens(example: TaggedText, spans: list[Span]) -> list[Span]:
    """Keep an example's given tokens whole, as a tagger does, so that both are judged alike.

    A teacher reads the token "Dutch-based" in parts, and may mark only "Dutch".
    """
    if example.tokens is None:
        return spans
    places = [(span.start, span.end) for span in spans]
    widened = widened_places(example.text, example.tokens, places)
    return [Span(start, end, span.label) for (start, end), span in zip(widened, spans, strict=True)]


def _joined(sentences: Sequence[Offsets]) -> list[Offsets]:
    """Join neighbouring sentences into runs of at most `SENTENCE_WINDOW` tokens."""
    runs: list[Offsets] = []
    for sentence in sentences:
        if runs and len(runs[-1]) + len(sentence) <= SENTENCE_WINDOW:
            runs[-1] = [*runs[-1], *sentence]
        else:
            runs.append(sentence)
    return runs


def entity_labels(tag_names: Sequence[str]) -> tuple[str, ...]:
    """Return the entity types that occur in these tags, in sorted order."""
    labels = {label for _, label in map(parse_tag, tag_names) if label}
    return tuple(sorted(labels))


def _without_entities_from_marks(
    probabilities: np.ndarray, tag_names: Sequence[str], passages: Sequence[Passage]
) -> np.ndarray:
    """Let a mark at the end of a word continue that word's entity, but never start its own.

    Where a teacher's corpus had "1." as one token, only the first subword was trained, so its tag
    for the full stop is arbitrary. Both arrays are `[words, tag_names]`. What a row loses goes to
    `O` in `to_bioes`.
    """
    parsed = [parse_tag(name) for name in tag_names]
    can_continue = np.array([prefix not in _STARTING_PREFIXES for prefix, _ in parsed])
    labels = np.array([label for _, label in parsed])
    has_same_label = labels[:, None] == labels  # `[tag_names, tag_names]`

    is_mark = [is_mark for passage in passages for is_mark in _trailing_marks(passage)]
    corrected = probabilities.copy()
    # These go in order, since a mark may follow another mark.
    for word in np.flatnonzero(is_mark):
        previous_has_label = corrected[word - 1] @ has_same_label
        corrected[word] *= can_continue * previous_has_label
    return corrected


def _trailing_marks(passage: Passage) -> Iterator[bool]:
    """Say of each word whether it is punctuation that touches the word before, and none after."""
    text = passage.text
    for start, _ in passage.offsets():
        touches_previous = start > 0 and not text[start - 1].isspace()
        yield touches_previous and bool(_MARKS_UP_TO_A_SPACE.match(text, start))


def to_bioes(
    probabilities: np.ndarray, tag_names: Sequence[str], lengths: np.ndarray
) -> np.ndarray:
    """Turn probabilities of tags in any scheme into probabilities of our BIOES tags.

    The result is exact if each word's tag is drawn on its own, and tags are read as conlleval
    reads them. Two neighbours are then joined when the first leaves an entity open and the second
    continues it. A word is `I` if it is joined on both sides, `B` or `E` if on one, and else `S`.

    Args:
        probabilities: `[words, tag_names]`, for sentences end to end.
        lengths: `[sentences]`, with the number of words in each.

    Returns:
        `[words, tags]`, for the labels that `entity_labels` gives.
    """
    parsed = [parse_tag(name) for name in tag_names]
    prefixes = np.array([prefix for prefix, _ in parsed])
    labels = np.array([label for _, label in parsed])
    has_label = labels[:, None] == np.array(entity_labels(tag_names))  # `[tag_names, labels]`
    can_continue = ~np.isin(prefixes, _STARTING_PREFIXES)[:, None]
    leaves_open = ~np.isin(prefixes, _ENDING_PREFIXES)[:, None]

    # From here on, each array is `[words, labels]`.
    in_entity = probabilities @ has_label
    continues = probabilities @ (has_label & can_continue)
    stays_open = probabilities @ (has_label & leaves_open)
    does_both = probabilities @ (has_label & can_continue & leaves_open)

    # `roll` gives each word its neighbour's value. That is zeroed at the first or the last word of
    # a sentence, since no entity crosses a sentence's edge.
    sentence_ends = lengths.cumsum()
    previous_stays_open = np.roll(stays_open, 1, axis=0)
    previous_stays_open[sentence_ends - lengths] = 0
    next_continues = np.roll(continues, -1, axis=0)
    next_continues[sentence_ends - 1] = 0

    inside = previous_stays_open * does_both * next_continues
    end = previous_stays_open * continues - inside
    begin = stays_open * next_continues - inside
    single = in_entity - begin - inside - end

    label_indices = np.arange(in_entity.shape[1])
    bioes = np.empty((len(in_entity), tags.tag_count(len(label_indices))), in_entity.dtype)
    bioes[:, tags.OUTSIDE] = 1 - in_entity.sum(axis=1)
    bioes[:, tags.tag_of(label_indices, tags.BEGIN)] = begin
    bioes[:, tags.tag_of(label_indices, tags.INSIDE)] = inside
    bioes[:, tags.tag_of(label_indices, tags.END)] = end
    bioes[:, tags.tag_of(label_indices, tags.SINGLE)] = single
    # Rounding can leave a difference just below zero.
    return np.maximum(bioes, 0)


def sure_names(words: np.ndarray, probabilities: np.ndarray) -> Iterator[Name]:
    """Yield the label and the words of each entity whose every tag the teacher is sure of.

    `words` is `[words]`, and `probabilities` is `[words, tags]`.
    """
    is_sure = probabilities.max(axis=1) > _CONFIDENT_PROBABILITY
    sure_tags = np.where(is_sure, probabilities.argmax(axis=1), tags.OUTSIDE)
    firsts = np.flatnonzero(tags.opens_entity(sure_tags))
    lasts = np.flatnonzero(tags.closes_entity(sure_tags))
    # Each opening tag is paired with the next closing tag, and then all between them is checked.
    for first, next_closing in zip(firsts, lasts.searchsorted(firsts), strict=True):
        if next_closing == len(lasts):
            return
        end = lasts[next_closing] + 1
        label = tags.label_of(sure_tags[first])
        if sure_tags[first:end].tolist() == tags.entity_tags(label, end - first):
            yield label, words[first:end]


def _best_entities(
    labels: Sequence[str], sentences: Sequence[Offsets], probabilities: np.ndarray
) -> list[list[Span]]:
    """Return the entities on each sentence's likeliest legal path through `[words, tags]`."""
    need_tensorflow()
    from ner_app.layers.crf import legal_moves

    # This is Viterbi decoding in which every legal move is free.
    is_legal = legal_moves(tags.tag_names(labels))
    decode = Decoder(np.where(is_legal, 0.0, -np.inf))
    # Where a teacher gave no answer, it has found no entity.
    probabilities = np.nan_to_num(probabilities)
    probabilities[is_unknown(probabilities), tags.OUTSIDE] = 1
    scores = np.log(probabilities + _LOG_FLOOR)
    lengths = lengths_of(sentences)
    starts = lengths.cumsum() - lengths
    word_indices = np.arange(len(scores))

    spans: list[list[Span]] = [[] for _ in sentences]
    for rows in batches_by_length(lengths):
        batch = scores[padded(word_indices, starts[rows], lengths[rows])]
        entities = decode(batch, lengths[rows])
        fields = zip(rows[entities.row], entities.first, entities.last, entities.label, strict=True)
        for sentence, first, last, label in fields:
            tokens = sentences[sentence]
            start, _ = tokens[first]
            _, end = tokens[last]
            spans[sentence].append(Span(start, end, labels[label]))
    return spans
