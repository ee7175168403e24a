"""The public classes: `ner_app.Tagger`, `ner_app.Document` and the rest."""

from ner_app.encoder.encoder import Encoder
from ner_app.evaluation.report import Report
from ner_app.runtime.predictor import Predictor
from ner_app.tasks.classification.classifier import (
    Classification,
    Classifier,
    MultiLabelClassification,
    MultiLabelClassifier,
)
from ner_app.tasks.classification.report import ClassReport, MultiLabelReport
from ner_app.tasks.lm.language_model import LanguageModel, TextScore
from ner_app.tasks.lm.report import LanguageReport
from ner_app.tasks.ner.by_language import TaggersByLanguage
from ner_app.tasks.ner.redacted import Redacted
from ner_app.tasks.ner.redactor import Redactor
from ner_app.tasks.ner.report import EntityReport, NestedEntityReport
from ner_app.tasks.ner.results import Document, Entity, summarise, to_frame
from ner_app.tasks.ner.summary import EntitySummary
from ner_app.tasks.ner.tagger import Tagger
from ner_app.tasks.seq2seq.encoder_decoder import EncoderDecoder, Output
from ner_app.tasks.seq2seq.report import OutputReport
from ner_app.tasks.spans.classifier import ClassifiedSpan, SpanClassifier, SpanDocument
from ner_app.tasks.spans.report import SpanReport
from ner_app.tasks.tokens.report import TokenReport
from ner_app.tasks.tokens.tagger import TokenDocument, TokenTag, TokenTagger
from ner_app.training.mixture import LabelledSentence

__all__ = [
    "ClassReport",
    "Classification",
    "ClassifiedSpan",
    "Classifier",
    "Document",
    "Encoder",
    "EncoderDecoder",
    "Entity",
    "EntityReport",
    "EntitySummary",
    "LabelledSentence",
    "LanguageModel",
    "LanguageReport",
    "MultiLabelClassification",
    "MultiLabelClassifier",
    "MultiLabelReport",
    "NestedEntityReport",
    "Output",
    "OutputReport",
    "Predictor",
    "Redacted",
    "Redactor",
    "Report",
    "SpanClassifier",
    "SpanDocument",
    "SpanReport",
    "Tagger",
    "TaggersByLanguage",
    "TextScore",
    "TokenDocument",
    "TokenReport",
    "TokenTag",
    "TokenTagger",
    "summarise",
    "to_frame",
]
