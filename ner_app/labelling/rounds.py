"""A round of active learning: train, save the model, score it, and choose the next texts.

A round also works out the model's answer to each text that may be shown before the next round. The
server so needs no model of its own, and swapping one in is only swapping those answers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast

from ner_app.analysis.labelling import suggest
from ner_app.api.arguments import labelling_task
from ner_app.api.loading import load, read
from ner_app.labelling.answers import Marks, marks_in
from ner_app.labelling.curve import Curve, Point
from ner_app.labelling.learner import Learner
from ner_app.labelling.pool import Pool, key_of
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Record, runnable
from ner_app.store.folder import is_model, write_model
from ner_app.store.model import Model, digest

MODEL = "model"
# The first model waits for this many texts to learn from.
_FEWEST_TO_TRAIN = 10
# A round ranks at most this much text. Of a larger pool, each round takes the next random part.
_RANKED_CHARACTERS = 400_000
# A round chooses this many texts, which is more than anyone labels before the next.
_CHOSEN_TEXTS = 300
_LANGUAGE_SAMPLE_TEXTS = 500
_FEWEST_TO_CALIBRATE = 30


class Setup(NamedTuple):
    """What stays the same in every round."""

    task: str
    folder: Path
    pool: Path
    from_model: str | None


class Request(NamedTuple):
    """What a round starts from."""

    labelled: dict[str, Record]  # by key
    answered: set[str]  # the keys of the skipped texts too
    may_train: bool = True


@dataclass
class Outcome:
    """What a round gives the page."""

    #: The model's answers by key: to the chosen texts, the least certain first, and to those for
    #: scoring.
    chosen: dict[str, Marks] = field(default_factory=dict)
    scoring: dict[str, Marks] = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)
    has_model: bool = False
    #: Whether the labels have something to teach which the model has not learned.
    is_behind: bool = False


class Rounds:
    """Runs the rounds of one folder, one after another."""

    def __init__(self, setup: Setup) -> None:
        self._task = labelling_task(setup.task, "label")
        self._model_folder = setup.folder / MODEL
        self._pool = Pool(setup.pool)
        self._curve = Curve(setup.folder)
        self._last_ranked_key = ""
        sample = [text for _, text in islice(self._pool.training_texts(), _LANGUAGE_SAMPLE_TEXTS)]
        self._learner = Learner(self._task, sample, setup.from_model)

        #: This is the fingerprint of the labels that the model learned from.
        self._learned = ""
        self._model: Labeller | None = None
        if is_model(self._model_folder):
            self._model = cast(Labeller, load(self._model_folder, threads=1))
            self._learned = self._curve.fingerprint
        elif self._learner.first_model:
            self._model = _predictor(self._learner.first_model)

    def run(self, request: Request) -> Outcome:
        training: dict[str, Record] = {}
        scoring: dict[str, Record] = {}
        for key, record in request.labelled.items():
            part = scoring if record.get("scoring") else training
            part[key] = record
        fingerprint = _fingerprint(training)
        is_behind = fingerprint != self._learned and _can_teach(list(training.values()))

        trains = is_behind and request.may_train
        if trains:
            self._train(list(training.values()), list(scoring.values()))
            self._learned = fingerprint
        if self._model is None:
            return Outcome(is_behind=is_behind)

        scoring_texts = dict(self._pool.scoring_texts())
        scoring_texts |= {key: record["text"] for key, record in scoring.items()}
        results = self._model.pipe(scoring_texts.values())
        scoring_answers = {
            key: marks_in(result.to_record())
            for key, result in zip(scoring_texts, results, strict=True)
        }
        if trains:
            self._curve.add(len(request.labelled), scoring_answers, fingerprint)
        curve = self._curve.points({key: marks_in(record) for key, record in scoring.items()})

        suggestions = suggest(self._model, self._candidates(request.answered), _CHOSEN_TEXTS)
        chosen = {key_of(one.text): marks_in(one.result.to_record()) for one in suggestions}
        return Outcome(chosen, scoring_answers, curve, True, is_behind and not trains)

    def _train(self, training: Sequence[Record], scoring: Sequence[Record]) -> None:
        model = self._learner.train(read(self._task.name, _plain(training)))
        # Calibration only rescales the probabilities, so the texts for scoring stay a fair test.
        if len(scoring) >= _FEWEST_TO_CALIBRATE and _can_teach(scoring):
            dev = read(self._task.name, _plain(scoring)).examples
            calibration = self._task.encoded_data.calibrate(_predictor(model), dev)
            model = replace(model, calibration=calibration)
        write_model(model, self._model_folder)
        self._model = _predictor(model)

    def _candidates(self, answered: set[str]) -> Iterator[str]:
        """Yield the unanswered texts that this round ranks."""
        characters = 0
        for key, text in self._pool.training_texts(after=self._last_ranked_key):
            if key in answered:
                continue
            yield text
            characters += len(text)
            if characters >= _RANKED_CHARACTERS:
                self._last_ranked_key = key
                return


def _predictor(model: Model) -> Labeller:
    # One thread leaves the other cores to the page.
    return cast(Labeller, runnable(model, threads=1))


def _plain(records: Sequence[Record]) -> list[Record]:
    """Keep only the records' texts and labels, which all of them have."""
    fields = ("text", "entities", "label")
    return [{name: record[name] for name in fields if name in record} for record in records]


def _can_teach(records: Sequence[Record]) -> bool:
    """Say whether the texts are enough, and have some entity or two different classes."""
    if len(records) < _FEWEST_TO_TRAIN:
        return False
    labels = {mark.label for record in records for mark in marks_in(record)}
    return len(labels) >= (1 if "entities" in records[0] else 2)


def _fingerprint(records: Mapping[str, Record]) -> str:
    return digest(ascii((key, marks_in(records[key]))).encode() for key in sorted(records))
