"""Named-entity recognition: a BiLSTM-CRF over BIOES tags."""

from typing import TYPE_CHECKING, ClassVar

from ner_app.tasks.ner.settings import TaggerSettings
from ner_app.tasks.task import LabellingTask, Metric, lazy

if TYPE_CHECKING:
    from ner_app.store.model import Model


class EntityRecognition(LabellingTask):
    name, noun, command = "ner", "a tagger", "tag"
    pipeline_tag = "token-classification"
    metric = Metric("F1", "F1 of exact spans")
    settings_class = TaggerSettings
    own_settings = (
        *LabellingTask.own_settings,
        *("head", "name_swap", "layout_noise", "nested", "nesting_depth"),
    )
    architecture = (*LabellingTask.architecture, "head")
    defaults: ClassVar = {
        **LabellingTask.defaults,
        "pair_units": None,
        "pair_dropout": 0.6,
        "layout_noise": 0.02,
    }
    sizes: ClassVar = {
        "accurate": {"units": 192, "character_units": 96, "dropout": 0.4, "recurrent_dropout": 0.25}
    }
    student_defaults: ClassVar = {**LabellingTask.student_defaults, "word_dropout": 0.15}
    # A model that knows much already moves gently, and learns the words that it lacks.
    fine_tuning_defaults: ClassVar = {
        "learning_rate": 0.002,
        "learned_words": "missing",
        "layout_noise": 0,
    }
    evaluation_options = ("context",)
    tag_options = ("types", "per_entity", "counts")
    takes_rules = True

    data = lazy(__name__, "data:EntityData")
    predictor = lazy(__name__, "tagger:Tagger")
    network = lazy(__name__, "network:TaggerNetwork")
    encoded_data = lazy(__name__, "training:TaggingData")
    report = lazy(__name__, "report:EntityReport")
    signatures = lazy(__name__, "export:TaggerSignatures")
    fine_tuning = lazy(__name__, "adaptation:TaggerFineTuning")
    soft_labels = lazy(__name__, "distillation:SoftTags")
    reviewer = lazy(__name__, "review:EntityReviewer")
    onnx_head = lazy("ner_app.runtime", "onnx_graph:OnnxHead")

    def score_count(self, model: "Model") -> int:
        return 4 * len(model.labels) + 1
