"""The training sets of labelling tasks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ner_app.errors import warn
from ner_app.features.lexicon import Lexicon
from ner_app.formats.corpus import Corpus
from ner_app.runtime.labeller import Labeller
from ner_app.settings import Settings
from ner_app.store.model import Calibration, Epoch, Model
from ner_app.tasks.task import LabellingTask, Task
from ner_app.training.batches import Assemble, Batch, Batches
from ner_app.training.dev_split import with_dev
from ner_app.training.encoded_data import EncodedData
from ner_app.training.sources import described
from ner_app.training.training_set import Predict, TrainingSet
from ner_app.training.words import TrainingWords, choose_lexicon

_RAW_TOLERANCE, _RAW_SLIPS = 0.015, 3  # in score; and in examples, for a small dev set


class LabelledSet(TrainingSet):
    kind: type[EncodedData]
    gold: EncodedData | None
    # Such a dev set would make the model too sure, so it keeps the calibration that it had.
    dev_is_seen = dev_is_model_labelled = False

    def score(self, predictor: Labeller) -> float:
        return self.kind.score(predictor, self.dev)

    def initialised(self, model: Model) -> Model:
        return self.gold.initialised(model) if self.gold else model

    def best_epoch(self, history: Sequence[Epoch], epochs: int) -> Epoch:
        if self.dev_is_model_labelled:  # labels from the old model favour learning least
            return history[-1]
        if len(self.dev) < self.kind.reliable_dev_size and not self.dev_is_seen:
            history = history[epochs // 2 :] or history[-1:]
        return super().best_epoch(history, epochs)

    def finished(self, model: Model, predict: Predict) -> Model:
        calibration = model.calibration
        model = replace(model, calibration=Calibration(class_weights=calibration.class_weights))
        if self.gold and (self.dev_is_model_labelled or not self.dev_is_seen):
            model = self.gold.complete(model, predict, self.dev)
        if not (self.dev_is_seen or self.dev_is_model_labelled):
            calibration = self.kind.calibrate(predict(model), self.dev)
        model = replace(model, calibration=calibration)
        scores = {**model.scores, "dev_score": self.score(predictor := predict(model))}
        if (raw := self.kind.raw_score(predictor, self.dev)) is not None:
            scores["raw_dev_score"] = raw
            _check_raw_score(scores["dev_score"] - raw, len(self.dev))
        return replace(model, scores=scores)

    def in_batches(self, lengths: np.ndarray, assemble: Assemble, size: int, seed: int) -> Batches:
        counts = lengths if self.kind.is_per_token else np.ones_like(lengths)
        return Batches(lengths, counts, assemble, size, seed)


def _check_raw_score(loss: float, examples: int) -> None:
    if loss > max(_RAW_TOLERANCE, _RAW_SLIPS / examples):
        warn(
            f"The model scores {100 * loss:.1f} points lower on the dev set as raw text than on "
            "its tokens, so the data is cut where raw text is not. Add the marks that it cuts at "
            "to --split-characters, or give the model text that is already cut into tokens."
        )


class GoldSet(LabelledSet):
    """Labelled data, held in memory."""

    gold: EncodedData

    def __init__(
        self, gold: EncodedData, dev: Sequence, settings: Settings, lexicon: Lexicon | None = None
    ) -> None:
        self.gold, self.kind, self.labels, self.dev = gold, type(gold), gold.labels, dev
        self._lengths, self._seed = np.array(list(map(len, gold.sequences))), settings.seed
        self.schedule = gold.schedule(len(self._lengths), int(self._lengths.sum()))
        self.lexicon = lexicon or choose_lexicon(gold.spelling_counts(), gold.tokenizer, settings)
        self._words = TrainingWords(self.lexicon, gold.spellings, settings, self.kind)

    @classmethod
    def from_corpus(
        cls, task: Task, corpus: Corpus, dev: Corpus | None, settings: Settings
    ) -> Self:
        assert isinstance(task, LabellingTask)
        gold, dev_examples = with_dev(corpus, dev, settings.seed)
        found = cls(task.encoded_data(gold, settings), dev_examples, settings)
        found.sources = described(gold, dev, len(dev_examples))
        return found

    def batches(self, batch_size: int) -> Batches:
        return self.in_batches(self._lengths, self.assemble, batch_size, self._seed)

    def assemble(self, rows: np.ndarray, noise: np.random.Generator) -> Batch:
        return self._words.batch([self.gold.example(row, noise) for row in rows], noise)
