"""Span classification, such as the sentiment towards each name: a class for each given span.

The network scores every token, and a span's scores are the mean of its tokens'. So one pass over a
sentence serves all of its spans.
"""

from typing import ClassVar

from ner_app.scoring.metrics import Metric
from ner_app.settings import LabellingSettings, with_defaults
from ner_app.task import LabellingTask, lazy


@with_defaults(dropout=0.3)
class SpanSettings(LabellingSettings):
    """The settings of a span classifier."""

    presets: ClassVar = {("size", "accurate"): {"units": 192, "recurrent_dropout": 0.2}}
    fine_tuning_defaults: ClassVar = {"learning_rate": 0.002}
    starts_from_encoder: ClassVar = True


class SpanClassification(LabellingTask):
    """Giving a class to each span that comes with a text."""

    name = "spans"
    noun = "a span classifier"
    command = "tag"
    metric = Metric("score", "the mean of accuracy and macro F1")
    settings_class = SpanSettings

    data = lazy(__name__, "data:SpanData")
    head = lazy(__name__, "head:SpanHead")
    predictor = lazy(__name__, "classifier:SpanClassifier")
    encoded_data = lazy(__name__, "training:SpanTrainingData")
    report = lazy(__name__, "report:SpanReport")
    signatures = lazy(__name__, "export:SpanSignatures")
    fine_tuning = lazy(__name__, "training:SpanFineTuning")
    reviewer = lazy(__name__, "report:SpanReviewer")
