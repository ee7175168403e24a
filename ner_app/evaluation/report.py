"""The base classes of what `evaluate` returns. A score is a fraction from 0 to 1.

`Report` suits any task. `AnswerReport` adds mistakes, and lets two models be compared.
`LabelReport` adds what models that choose among labels share: calibration, thresholds, and the
options `types` and `min_score`.

Users pickle reports, so a new field needs a plain default, which older pickles then have too.
"""

import os
import warnings
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from ner_app.display import html, pages
from ner_app.display.blocks import Block, Figure, Heading, Link, Shown, Table, training_curves
from ner_app.errors import DataError, UnreadTextWarning, warn
from ner_app.evaluation import sections
from ner_app.evaluation.mistakes import (
    EXPLORER,
    Answer,
    AnsweredText,
    Mistakes,
    TextKey,
    short_paths,
    short_places,
    text_key,
)
from ner_app.formats.corpus import Corpus, listed
from ner_app.formats.labels import labels_of, match_labels
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Predictor
from ner_app.runtime.texts import checked_score, chosen_labels
from ner_app.scoring.calibration import calibration_error, reliability
from ner_app.scoring.metrics import (
    ClassScores,
    LabelScores,
    Metric,
    MultiLabelScores,
    ThresholdScores,
    threshold_curve,
)
from ner_app.scoring.resampling import Interval, Tally, f1_intervals
from ner_app.store.model import Epoch

if TYPE_CHECKING:
    import pandas

#: A report's fields, by name. "Figures" here means metrics, while a `Figure` is a chart.
Figures = dict[str, Any]
#: The metadata of a field that `to_dict` leaves out.
NOT_A_FIGURE = {"is_figure": False}

_FALLBACK_METRIC = Metric("score", "the dev score", as_shown=float)


@dataclass(frozen=True, repr=False, kw_only=True)
class Report(Shown):
    """A model's scores on some data.

    A task's report is a dataclass that adds its own fields. It computes them in `compute_figures`,
    and shows them in `blocks`.
    """

    task: str = field(metadata=NOT_A_FIGURE)
    data_name: str = field(metadata=NOT_A_FIGURE)
    history: list[Epoch] = field(metadata=NOT_A_FIGURE)
    model_name: str = field(default="the model", metadata=NOT_A_FIGURE)
    model_labels: Sequence[str] = field(default=(), metadata=NOT_A_FIGURE)
    training_chart: Figure | None = field(default=None, metadata=NOT_A_FIGURE)

    #: The options of `evaluate` that this report takes. `measure` gets those that were given.
    options: ClassVar[tuple[str, ...]] = ()
    #: The name and the title of the field by which two models are compared. See `AnswerReport`.
    headline: ClassVar[tuple[str, str] | None] = None

    @classmethod
    def measure(cls, model: Any, corpus: Corpus, **options: Any) -> Self:
        """Run the model on the corpus, and return its report."""
        if not corpus.examples:
            raise DataError(f"{corpus.name} holds no labelled examples. Give data that has labels.")
        chart = training_curves(model.history, model.model.metric) if model.history else None
        return cls(
            task=model.task,
            data_name=data_name(corpus),
            history=model.history,
            model_name=model_name(model),
            model_labels=tuple(getattr(model, "all_labels", ())),
            training_chart=chart,
            **cls.compute_figures(model, corpus, **options),
        )

    @staticmethod
    @abstractmethod
    def compute_figures(*arguments: Any, **options: Any) -> Figures:
        """Take the model, the corpus and any `options`, and return the subclass's own fields."""

    def to_dict(self) -> Figures:
        """Return the object that `evaluate --json` prints. It has no text from the data."""
        names = [member.name for member in fields(self) if member.metadata != NOT_A_FIGURE]
        return {name: _as_json(getattr(self, name)) for name in names}

    def to_frame(self) -> "pandas.DataFrame":
        """Return the figures as a pandas frame."""
        import pandas

        return pandas.DataFrame([self.to_dict()])

    def save(self, path: str | Path, also: Sequence[Block] = ()) -> None:
        """Write the whole report as one HTML file. Its mistakes quote the data's text."""
        pages.save(path, self._title(), [*also, *self.page_blocks()], self.coloured_labels())

    def page_blocks(self) -> list[Block]:
        blocks = [Heading(f"Scores of {self.model_name}"), *self.result_blocks()]
        if self.history:
            # An older pickle has the history, but not the name of its metric.
            chart = self.training_chart or training_curves(self.history, _FALLBACK_METRIC)
            blocks += [Heading("Training"), chart]
        return blocks

    def result_blocks(self) -> list[Block]:
        """Return what a page shows of the results. By default it is what a terminal shows."""
        return self.blocks()

    def _repr_html_(self) -> str:
        # A notebook has no page title, so the report's title replaces its first heading.
        blocks = [Heading(self._title()), *self.page_blocks()[1:]]
        return html.fragment(html.blocks(blocks, self.coloured_labels()))

    def _title(self) -> str:
        return f"Evaluation of {self.model_name} on {self.data_name}"


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _as_json(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return asdict(value) if isinstance(value, LabelScores | UnreadTexts) else value


@dataclass(frozen=True, repr=False, kw_only=True)
class AnswerReport(Report):
    """The report of a model whose answers are each right or wrong. It needs a `headline`."""

    tallies: list[Tally] = field(metadata=NOT_A_FIGURE)  # each text's counts of answers
    mistakes: Mistakes = field(metadata=NOT_A_FIGURE)
    #: Each text's right answers with their scores, which a comparison shows.
    right_answers: Sequence[tuple[TextKey, Sequence[Answer]]] = field(
        default=(), metadata=NOT_A_FIGURE
    )

    headline: ClassVar[tuple[str, str]]

    def result_blocks(self) -> list[Block]:
        return [*self.score_blocks(), self.mistakes.explorer(f"Mistakes of {self.model_name}")]

    def score_blocks(self) -> list[Block]:
        """Return what a page shows above the mistakes."""
        return self.blocks()


class Selection(NamedTuple):
    """Says which answers a report scores, as `types` and `min_score` ask."""

    types: frozenset[str] | None = None  # None stands for all labels
    min_score: float = 0.0

    def has_label(self, label: str) -> bool:
        return self.types is None or label in self.types

    def keeps(self, label: str, score: float) -> bool:
        """Say whether a prediction is scored. This is for spans and for multi-label classes."""
        return self.has_label(label) and score >= self.min_score

    def single_answer(self, answer: Answer, probabilities: Mapping[str, float]) -> Answer | None:
        """Return what is scored for a text or token that has one label, or None for no answer.

        If the model's answer is not among `types`, it is replaced by the likeliest label that is.
        But if the model has only one of those labels, its answer is kept, since it would otherwise
        always be forced to that label.
        """
        if not self.has_label(answer.label):
            choices = [label for label in probabilities if self.has_label(label)]
            if len(choices) > 1:
                label = max(choices, key=lambda choice: probabilities[choice])
                answer = answer._replace(label=label, score=probabilities[label])
        return answer if (answer.score or 0.0) >= self.min_score else None


@dataclass(frozen=True)
class UnreadTexts:
    """The texts of a corpus that are in one language or script which the model never learned."""

    what: str  # such as "Czech" or "Cyrillic script"
    is_whole_text: bool  # False if only a part of each text is unreadable
    texts: int  # how many such texts there are
    first_place: str  # the file and the line of the first

    def sentence(self, total: int, model_name: str) -> str:
        """Say how many of the `total` texts these are, and where the first one is."""
        verb = "is" if self.texts == 1 else "are"
        extent = "in" if self.is_whole_text else "partly in"
        which = "it" if self.texts == 1 else "the first"
        return (
            f"{self.texts:,} of the {total:,} texts {verb} {extent} {self.what}, which "
            f"{model_name} never learned; {which} is at {self.first_place}."
        )


def _warn_of_unread_texts(model: Labeller, corpus: Corpus) -> list[UnreadTexts]:
    """Warn once for each language or script that the model cannot read, the commonest first."""
    examples = corpus.examples
    indices_by_group = defaultdict(list)
    remedies: dict[tuple[str, bool], str] = {}
    for index, notice in enumerate(model.reading_notices([example.text for example in examples])):
        if notice is not None:
            group = notice.what, notice.is_whole_text
            indices_by_group[group].append(index)
            remedies.setdefault(group, notice.remedy)
    if not indices_by_group:
        return []

    places = short_places([example.place for example in examples])
    all_unread = []
    largest_first = sorted(indices_by_group, key=lambda key: -len(indices_by_group[key]))
    for group in largest_first:
        indices = indices_by_group[group]
        unread = UnreadTexts(*group, texts=len(indices), first_place=places[indices[0]])
        warn(f"{unread.sentence(len(examples), model_name(model))} {remedies[group]}")
        all_unread.append(unread)
    return all_unread


@dataclass(frozen=True, repr=False, kw_only=True)
class LabelReport(AnswerReport):
    """The report of a model that chooses among labels.

    Its `compute_figures` takes a `Selection` after the model and the corpus.
    """

    labels: dict[str, LabelScores]
    texts: int  # the number of texts that are scored
    calibration_error: float
    reliability: list[tuple[float, float, int]]  # for each bin: mean score, accuracy and count
    by_length: dict[str, LabelScores]
    thresholds: Sequence[ThresholdScores] = ()
    types: Sequence[str] | None = None  # the labels that are scored, or None if all are
    min_score: float = 0.0
    unread: Sequence[UnreadTexts] = ()
    #: The number of texts in the data. `texts` can be fewer, where `types` leaves some out.
    corpus_size: int = field(default=0, metadata=NOT_A_FIGURE)

    options: ClassVar[tuple[str, ...]] = ("types", "min_score")
    #: The title of the threshold's column in the table, and of its axis in the chart.
    threshold_name: ClassVar[str] = "Least score"

    @classmethod
    def measure(
        cls,
        model: Any,
        corpus: Corpus,
        *,
        types: str | Iterable[str] | None = None,
        min_score: float = 0.0,
        rival: Any = None,
        **options: Any,
    ) -> Self:
        """Run the model on the corpus, and return its report.

        `rival` is a model with which this one will be compared. `types` may then name its labels
        too. Without `types`, a comparison scores only the labels that the corpus marks.
        """
        corpus = match_labels(corpus, model.all_labels)
        data_labels = {label for label, _ in labels_of(corpus.examples)}
        all_labels = data_labels.union(model.all_labels)

        scored_labels = all_labels
        if types is not None:
            allowed_labels = all_labels.union(rival.all_labels if rival else ())
            scored_labels = chosen_labels(types, sorted(allowed_labels)) & all_labels
        elif rival and data_labels:
            scored_labels = data_labels

        unknown = sorted(scored_labels.difference(model.all_labels))
        if unknown:
            warn(
                f"{corpus.name} has labels that {model_name(model)} lacks, which count as missed: "
                f"{listed(unknown)}. If they match the model's, use --label-map."
            )

        selected_types = None if scored_labels == all_labels else frozenset(scored_labels)
        selection = Selection(selected_types, checked_score(min_score))
        # The model's own warning speaks of one text, and would read as if it were about the file.
        with warnings.catch_warnings(action="ignore", category=UnreadTextWarning):
            report = super().measure(model, corpus, selection=selection, **options)
        return replace(
            report,
            types=None if selected_types is None else sorted(selected_types),
            min_score=min_score,
            unread=_warn_of_unread_texts(model, corpus),
            corpus_size=len(corpus.examples),
        )

    @cached_property
    def intervals(self) -> dict[str | None, Interval]:
        """The 95% bootstrap interval of each label's F1. The key None is for micro F1."""
        intervals = f1_intervals(self.tallies, list(self.labels))
        return dict(zip([*self.labels, None], intervals, strict=True))

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each label, which includes its F1's interval."""
        import pandas

        rows = {}
        for label, scores in self.labels.items():
            low, high = self.intervals[label]
            rows[label] = {**asdict(scores), "f1_low": low, "f1_high": high}
        return pandas.DataFrame.from_dict(rows, orient="index").rename_axis("label")

    @abstractmethod
    def summary(self) -> str:
        """Return the headline scores, in a line or two."""

    @abstractmethod
    def score_table(self) -> Table:
        """Return a row for each of `labels`, in order, and then perhaps their micro average."""

    def breakdowns(self) -> list[Block]:
        """Return the task's other tables, which a page shows under the scores."""
        return []

    def blocks(self) -> list[Block]:
        return [self.summary(), *self._notes(), self.score_table()]

    def score_blocks(self) -> list[Block]:
        _, headline_title = self.headline
        interval = _format_interval(self.intervals[None])
        blocks = [
            f"{self.summary()}\n{headline_title}, 95% interval: {interval}",
            *self._notes(),
            self._with_intervals(self.score_table()),
            *sections.errors_by_kind(self.mistakes),
            *self.breakdowns(),
        ]
        if self.reliability:
            blocks.append(Heading("Thresholds and calibration"))
            blocks += sections.threshold_blocks(self.thresholds, self.threshold_name)
            blocks.append(sections.reliability_chart(self.reliability))
        return blocks

    def coloured_labels(self) -> list[str]:
        return list(dict.fromkeys([*self.model_labels, *self.labels]))

    def _notes(self) -> list[Block]:
        """Say what was left out of the scores, and what lowers them besides the mistakes."""
        notes: list[Block] = []
        model_labels = self.model_labels
        if self.types is not None:
            notes.append(
                f"Only these labels are scored: {listed(self.types, sections.MOST_NAMED)}."
            )
            model_labels = [label for label in model_labels if label in self.types]
        if self.min_score:
            notes.append(f"Predictions with a score under {self.min_score:g} are left out.")
        if self.unread:
            lines = [unread.sentence(self.corpus_size, self.model_name) for unread in self.unread]
            notes.append("\n".join(lines))
        notes += sections.label_notes(self.labels, model_labels)
        if isinstance(self, ClassScores | MultiLabelScores):
            notes += sections.macro_f1_note(self.labels)
        return notes

    def _with_intervals(self, table: Table) -> Table:
        """Add a column of intervals, and link each label to its mistakes."""
        rows = [
            [*row, _format_interval(interval)]
            for row, interval in zip(table.rows, self.intervals.values(), strict=False)
        ]
        links = {(row, 0): Link(EXPLORER, "label", label) for row, label in enumerate(self.labels)}
        return Table(table.title, [*table.header, "F1, 95% interval"], rows, links)


def _format_interval(interval: Interval) -> str:
    low, high = interval
    return f"{low:.1%} to {high:.1%}"


def answer_figures(texts: Sequence[AnsweredText]) -> Figures:
    """Return the fields of a `LabelReport` that follow from the answers alone."""
    tallies = []
    right_answers = []
    scores = []
    correct = []
    for text in texts:
        right = text.right()
        tallies.append(text.tally())
        right_answers.append((text_key(text.place, text.text), right))
        right_set = set(right)
        scores += [answer.score or 0.0 for answer in text.predicted]
        correct += [answer in right_set for answer in text.predicted]
    gold_count = sum(len(text.gold) for text in texts)
    return {
        "texts": len(texts),
        "tallies": tallies,
        "right_answers": right_answers,
        "thresholds": threshold_curve(scores, correct, gold_count),
        **calibration_figures(scores, correct),
    }


def calibration_figures(scores: Sequence[float], correct: Sequence[bool]) -> Figures:
    """Return the fields that say how well the predictions' scores match their accuracy."""
    return {
        "calibration_error": calibration_error(scores, correct),
        "reliability": reliability(scores, correct),
    }


def data_name(corpus: Corpus) -> str:
    """Name the data by its file or folder, or by the first few of several files."""
    # Unlike `Path.is_dir`, this does not fail on a name that is too long for a path.
    is_folder = os.path.isdir(corpus.name)  # noqa: PTH112
    if is_folder or "files" not in corpus.understood:
        return PurePath(corpus.name).name or corpus.name
    files = short_paths(example.place.file for example in corpus.examples)
    return listed(files.values(), 3)


def model_name(model: Predictor) -> str:
    """Name a model by its folder. An unsaved one is described instead, as in `2 × 128 lstm`."""
    if _has_source(model):
        return PurePath(model.source).name + _load_options(model)
    settings = model.settings
    return f"{settings.layers} × {settings.units} {settings.cell}{_load_options(model)}"


def model_names(first: Predictor, second: Predictor) -> tuple[str, str]:
    """Name two models so that their names differ."""
    first_name = model_name(first)
    second_name = model_name(second)
    if first_name == second_name and _has_source(first) and _has_source(second):
        paths = short_paths([first.source, second.source])
        first_name = paths[first.source] + _load_options(first)
        second_name = paths[second.source] + _load_options(second)
    if first_name == second_name:
        return f"{first_name} (first)", f"{second_name} (second)"
    return first_name, second_name


def _load_options(model: Predictor) -> str:
    return f" with {' and '.join(model.loaded_with)}" if model.loaded_with else ""


def _has_source(model: Predictor) -> bool:
    """Say whether the model came from an address, or from a folder that is still there."""
    return bool(model.source) and ("://" in model.source or Path(model.source).exists())
