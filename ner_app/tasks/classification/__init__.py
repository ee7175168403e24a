"""Text classification: pooled recurrent states under a softmax."""

from typing import TYPE_CHECKING, ClassVar

from ner_app.tasks.classification.settings import ClassifierSettings
from ner_app.tasks.task import LabellingTask, Metric, lazy

if TYPE_CHECKING:
    from ner_app.store.model import Model


class TextClassification(LabellingTask):
    name, noun, command = "sentiment", "a classifier", "classify"
    aliases: tuple[str, ...] = ("classification",)
    pipeline_tag = "text-classification"
    metric = Metric("score", "the mean of accuracy and macro F1")
    settings_class = ClassifierSettings
    own_settings = (
        *LabellingTask.own_settings,
        "pooling",
        "word_pairs",
        "class_weights",
        "multi_label",
    )
    architecture = (*LabellingTask.architecture, "pooling")
    defaults: ClassVar = {
        **LabellingTask.defaults,
        "layers": 1,
        "units": 128,
        "word_pairs": True,
        "vocabulary_size": 30_000,
        "learned_words": "missing",
        "character_units": 0,
        "dropout": 0.4,
        "word_dropout": 0.05,
        "vector_dropout": 0.025,
        "learning_rate": 0.002,
        "case_noise": 0.0,
        "name_swap": 0.0,
    }
    sizes: ClassVar = {"accurate": {"layers": 2, "units": 192, "recurrent_dropout": 0.2}}
    student_defaults: ClassVar = {**LabellingTask.student_defaults, "word_pairs": False}
    fine_tuning_defaults: ClassVar = {"learning_rate": 0.001}

    data = lazy(__name__, "data:ClassData")
    predictor = lazy(__name__, "classifier:Classifier")
    network = lazy(__name__, "network:ClassifierNetwork")
    onnx_head = lazy(__name__, "onnx_head:PooledHead")
    encoded_data = lazy(__name__, "training:ClassificationData")
    report = lazy(__name__, "report:ClassReport")
    signatures = lazy(__name__, "export:ClassifierSignatures")
    fine_tuning = lazy(__name__, "adaptation:ClassifierFineTuning")
    soft_labels = lazy(__name__, "distillation:SoftClasses")
    reviewer = lazy(__name__, "review:ClassReviewer")

    def check_weights(self, model: "Model") -> None:
        super().check_weights(model)
        lists = (values for _, values in model.calibration if isinstance(values, tuple))
        if any(len(values) not in (0, len(model.labels)) for values in lists):
            raise ValueError("the calibration is for another number of labels")
