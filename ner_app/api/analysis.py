"""The public functions that study a model or its data.

Each imports the modules that it needs when it is called, which keeps `import ner_app` quick.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from ner_app.api.arguments import only_read_options
from ner_app.api.loading import labeller, opened
from ner_app.api.training import train
from ner_app.errors import SettingsError
from ner_app.system import need_tensorflow
from ner_app.tasks import expect, own_options

if TYPE_CHECKING:
    from ner_app.analysis.comparison import Difference
    from ner_app.analysis.diagnosis import Diagnosis
    from ner_app.analysis.labelling import Suggestion
    from ner_app.api.arguments import ModelOrName, Texts
    from ner_app.evaluation.audit import Audit
    from ner_app.evaluation.report import AnswerReport, Report
    from ner_app.runtime.predictor import Predictor
    from ner_app.task import Task
    from ner_app.tasks.classification.classifier import Classifier
    from ner_app.tasks.classification.report import ClassReport
    from ner_app.tasks.lm.language_model import LanguageModel
    from ner_app.tasks.lm.report import LanguageReport
    from ner_app.tasks.ner.report import EntityReport
    from ner_app.tasks.ner.tagger import Tagger
    from ner_app.tasks.seq2seq.encoder_decoder import EncoderDecoder
    from ner_app.tasks.seq2seq.report import OutputReport
    from ner_app.tasks.spans.classifier import SpanClassifier
    from ner_app.tasks.spans.report import SpanReport
    from ner_app.tasks.tokens.report import TokenReport
    from ner_app.tasks.tokens.tagger import TokenTagger


@overload
def evaluate(model: Tagger | Literal["en-ner"], data: object, **options: Any) -> EntityReport: ...


@overload
def evaluate(model: TokenTagger, data: object, **options: Any) -> TokenReport: ...


@overload
def evaluate(
    model: SpanClassifier | Literal["en-entity-sentiment"], data: object, **options: Any
) -> SpanReport: ...


@overload
def evaluate(
    model: Classifier | Literal["en-sentiment"], data: object, **options: Any
) -> ClassReport: ...


@overload
def evaluate(model: LanguageModel, data: object, **options: Any) -> LanguageReport: ...


@overload
def evaluate(model: EncoderDecoder, data: object, **options: Any) -> OutputReport: ...


@overload
def evaluate(model: ModelOrName, data: object, **options: Any) -> Report: ...


def evaluate(
    model: ModelOrName,
    data: object,
    *,
    types: str | Iterable[str] | None = None,
    min_score: float = 0.0,
    beam: int | None = None,
    context: bool | None = None,
    int8: bool = False,
    **options: object,
) -> Report:
    """Score a model on data of its task.

    Args:
        types: The labels to score, as a list or as one string with commas. All by default.
        min_score: Predictions that are less probable than this are left out.
        beam: The width of an encoder-decoder's search.
        context: Whether a tagger's low-confidence entities take their label from the rest of their
            document. By default each text is tagged as the model itself would tag it.
        int8: As for `load`.
        options: Options for reading the data, such as `label_map`.
    """
    from ner_app.formats.reading import read

    read_options = only_read_options("evaluate", options)
    predictor = opened(model, int8=int8)
    task = predictor.model.task
    report_options = _report_options(task, types, min_score, beam, context)
    return task.report.measure(predictor, read(task, data, read_options), **report_options)


def compare(
    first: ModelOrName,
    second: ModelOrName,
    data: object,
    *,
    types: str | Iterable[str] | None = None,
    min_score: float = 0.0,
    beam: int | None = None,
    context: bool | None = None,
    int8: bool = False,
    **options: object,
) -> Difference:
    """Score two models on the same data, and test whether the difference is more than chance.

    It takes `evaluate`'s options. Unless `types` names others, only the labels that the data marks
    are scored, since the data cannot say whether any other prediction is right.
    """
    from ner_app.analysis.comparison import Difference
    from ner_app.evaluation.report import LabelReport, model_names
    from ner_app.formats.reading import read

    read_options = only_read_options("compare", options)
    first_model = expect(opened(first, int8=int8), "--against", lambda task: task.report.headline)
    task = first_model.model.task
    second_model = expect(
        opened(second, int8=int8), "--against", lambda other: other is task, name="The other model"
    )
    report_options = _report_options(task, types, min_score, beam, context)
    corpus = read(task, data, read_options)

    def measure(model: Predictor, rival: Predictor) -> AnswerReport:
        if issubclass(task.report, LabelReport):
            return task.report.measure(model, corpus, rival=rival, **report_options)
        return cast("AnswerReport", task.report.measure(model, corpus, **report_options))

    return Difference.between(
        measure(first_model, rival=second_model),
        measure(second_model, rival=first_model),
        model_names(first_model, second_model),
    )


def _report_options(
    task: Task,
    types: str | Iterable[str] | None,
    min_score: float,
    beam: int | None,
    context: bool | None,
) -> dict[str, Any]:
    """Return the options that were given, and refuse any that the task's report does not take."""
    if types is not None and not isinstance(types, str):
        types = list(types)  # `compare` iterates over it twice, which would exhaust an iterator.
    options = {
        "types": types,
        "min_score": min_score or None,
        "beam": beam,
        "context": context,
    }
    # `context=False` is accepted and ignored for a task that never uses document context.
    if context is False and "context" not in task.report.options:
        del options["context"]
    return own_options(task.name, options, lambda task: task.report.options)


def diagnose(model: ModelOrName, text: str | None = None) -> Diagnosis:
    """Show how gradients flow back through `text`, what the gates do, and how training went."""
    predictor = opened(model)
    need_tensorflow()
    from ner_app.analysis import gradient_flow

    return gradient_flow.diagnose(predictor, text)


def audit(
    model: ModelOrName,
    data: object,
    *,
    folds: int | None = None,
    from_model: ModelOrName | None = None,
    **options: object,
) -> Audit:
    """Find the labels in `data` that the model disputes, the likeliest to be wrong first.

    Args:
        folds: For data that the model was trained on: train this many models like it, and have
            each judge the part that it did not see.
        from_model: A model or an encoder for those to start from, or `"none"`.
        options: Options for reading the data, such as `label_map`.
    """
    from ner_app.analysis import labelling
    from ner_app.formats.reading import read

    read_options = only_read_options("audit", options)
    predictor = labeller(model, "audit")
    if folds is None and from_model is not None:
        raise SettingsError("--from is where the folds' models start: give --folds too.")
    corpus = read(predictor.model.task, data, read_options)
    if folds is None:
        return labelling.audit_with_model(predictor.without_rules(), corpus)
    return labelling.audit_by_folds(predictor, corpus, folds, from_model, train)


def suggest(
    model: ModelOrName,
    texts: Texts,
    *,
    count: int = 100,
    **options: object,
) -> list[Suggestion]:
    """Choose the `count` texts that the model is least sure of, without near-duplicates.

    Args:
        texts: A file or folder as `tag --input` reads it, or an iterable of texts.
        options: Options for reading the data, such as `text_column`.
    """
    from ner_app.analysis import labelling
    from ner_app.formats.inputs import open_inputs

    read_options = only_read_options("suggest", options)
    predictor = labeller(model, "suggest")
    if count < 1:
        raise SettingsError(f"--count cannot be {count}: give 1 or more.")
    if not isinstance(texts, str | Path):
        return labelling.suggest(predictor, texts, count)
    with open_inputs(texts, read_options) as rows:
        return labelling.suggest(predictor, (row.text for row in rows), count)
