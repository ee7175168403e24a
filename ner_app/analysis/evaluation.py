"""Scoring a model on labelled data, through the same path that ordinary prediction takes."""

from typing import TYPE_CHECKING, cast

from ner_app.analysis.mistakes import (
    ClassMistake,
    EntityMistake,
    Mistakes,
    entity_mistakes,
    span_of,
)
from ner_app.analysis.reports import ClassReport, EntityReport
from ner_app.data.examples import Corpus, LabelledText, TaggedText
from ner_app.data.labels import labels_of, match_labels
from ner_app.data.notes import listed, quoted
from ner_app.errors import DataError, warn
from ner_app.scoring.calibration import calibration_error
from ner_app.scoring.classes import score_classes
from ner_app.scoring.entities import score_entities
from ner_app.text.spans import Tokenised

if TYPE_CHECKING:
    from ner_app.inference.classifier import Classifier
    from ner_app.inference.tagger import Tagger


def evaluate(model: "Tagger | Classifier", corpus: Corpus) -> EntityReport | ClassReport:
    if not corpus.examples:
        raise DataError(f"{corpus.name} holds no labelled examples. Give data that has labels.")
    corpus = match_labels(corpus, model.labels)
    if unknown := {label for label, _ in labels_of(corpus.examples)} - set(model.labels):
        warn(
            f"{corpus.name} has labels that the model lacks, which count as missed: "
            f"{listed(sorted(unknown))}. Rename them with --label-map if they match the model's."
        )
    if model.task == "ner":
        return _evaluate_tagger(cast("Tagger", model), corpus.examples)
    return _evaluate_classifier(cast("Classifier", model), corpus.examples)


def _evaluate_tagger(tagger: "Tagger", examples: list[TaggedText]) -> EntityReport:
    # Span data goes in as raw text: tokens cut to fit the gold spans would give the answer away.
    texts = (e.text if e.tokens is None else Tokenised(e.text, e.tokens) for e in examples)
    predicted, confidence, correct = [], [], []
    mistakes: list[EntityMistake] = []
    unreachable: list[str] = []
    for example, document in zip(examples, tagger.pipe(texts), strict=True):
        gold, found = set(example.spans), [span_of(entity) for entity in document.entities]
        predicted.append(found)
        confidence += [entity.score for entity in document.entities]
        correct += [span in gold for span in found]
        mistakes += entity_mistakes(example, document.entities)
        if example.tokens is None and not gold.issubset(found):
            unreachable += _unreachable(tagger, example)
    if unreachable:
        warn(
            f"{len(unreachable):,} of the gold entities start or end inside a token, and count as "
            f"missed; the first is {unreachable[0]}. Train with --split-characters to cut words "
            "there: `ner-app inspect ner` suggests the characters."
        )
    return EntityReport(
        **vars(score_entities([example.spans for example in examples], predicted)),
        calibration_error=calibration_error(confidence, correct),
        texts=len(examples),
        unreachable=len(unreachable),
        mistakes=Mistakes(mistakes),
    )


def _unreachable(tagger: "Tagger", example: TaggedText) -> list[str]:
    tokens = tagger.tokenizer.tokens(example.text)
    starts, ends = {start for start, _ in tokens}, {end for _, end in tokens}
    return [
        f"{quoted(example.text[start:end])} at {example.place}"
        for start, end, _ in example.spans
        if start not in starts or end not in ends
    ]


def _evaluate_classifier(classifier: "Classifier", examples: list[LabelledText]) -> ClassReport:
    results = list(classifier.pipe(example.text for example in examples))
    pairs = list(zip(examples, results, strict=True))
    answered = [(example, result) for example, result in pairs if result.label is not None]
    return ClassReport(
        **vars(score_classes([e.label for e in examples], [r.label for r in results])),
        calibration_error=calibration_error(
            [result.score or 0.0 for _, result in answered],
            [result.label == example.label for example, result in answered],
        ),
        texts=len(examples),
        mistakes=Mistakes(
            ClassMistake(example.place, example.text, example.label, result.label, result.score)
            for example, result in pairs
            if result.label != example.label
        ),
    )
