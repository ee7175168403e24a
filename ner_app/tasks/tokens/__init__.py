"""Token classification, such as part-of-speech tagging: a softmax over each token's state."""

from typing import ClassVar

from ner_app.tasks.task import LabellingTask, Metric, lazy


class TokenClassification(LabellingTask):
    name, noun, command = "tokens", "a token tagger", "tag"
    metric = Metric("accuracy", "the share of tokens with the right label")
    # A token's label rests mostly on the word itself, so words get more and context gets less.
    defaults: ClassVar = {
        **LabellingTask.defaults,
        "units": 64,
        "input_units": 128,
        "character_units": 128,
        "learned_words": "all",
        "dropout": 0.25,
        "learning_rate": 0.005,
    }
    sizes: ClassVar = {
        "accurate": {"units": 128, "recurrent_dropout": 0.2},
    }
    fine_tuning_defaults: ClassVar = {"learning_rate": 0.002}
    tag_options = ("types",)

    data = lazy(__name__, "data:TokenData")
    predictor = lazy(__name__, "tagger:TokenTagger")
    network = lazy(__name__, "network:TokenNetwork")
    encoded_data = lazy(__name__, "training:TokenTrainingData")
    report = lazy(__name__, "report:TokenReport")
    signatures = lazy(__name__, "export:TokenSignatures")
    fine_tuning = lazy(__name__, "adaptation:TokenFineTuning")
    soft_labels = lazy(__name__, "distillation:SoftTokenLabels")
    reviewer = lazy(__name__, "review:TokenReviewer")
    onnx_head = lazy("ner_app.runtime", "onnx_graph:OnnxHead")
