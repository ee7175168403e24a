"""What a run learns from, and how it is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ner_app.encoder.lexicon import Lexicon
from ner_app.errors import warn
from ner_app.formats.corpus import Corpus
from ner_app.runtime.labeller import Labeller
from ner_app.settings import Settings
from ner_app.store.model import Calibration, Epoch, Model
from ner_app.task import LabellingTask, Task
from ner_app.text.scripts import UNSPACED_SCRIPTS
from ner_app.training.batches import Assemble, Batch, Batches, BatchSource
from ner_app.training.data_sources import described, with_dev
from ner_app.training.encoded_data import EncodedData, Predict, TrainingWords, choose_lexicon


class TrainingSet(ABC):
    """The data of one run, for any task."""

    labels: tuple[str, ...] = ()
    lexicon: Lexicon
    dev: Sequence[Any]  # the task's examples
    schedule: tuple[int, int]  # the batch size and the epochs, unless settings give them
    sources: dict[str, str]  # for the model's card

    @classmethod
    def from_corpus(
        cls, task: Task, corpus: Corpus, dev: Corpus | None, settings: Settings
    ) -> Self:
        return cls(corpus, dev, settings)  # type: ignore[call-arg]

    @abstractmethod
    def batches(self, batch_size: int) -> BatchSource: ...

    @abstractmethod
    def score(self, predictor: Any) -> float:
        """Score a model on dev, from 0 to 1."""

    def chosen_settings(self, settings: Settings) -> dict[str, object]:
        """Choose a value from the data for each setting that the user left unset."""
        batch_size, epochs = self.schedule
        return {
            "batch_size": settings.batch_size or batch_size,
            "epochs": settings.epochs or math.ceil(settings.epoch_factor * epochs),
        }

    def initialised(self, model: Model) -> Model:
        """Add whatever the data decides before training, such as first weights."""
        return model

    def best_epoch(self, history: Sequence[Epoch], epochs: int) -> Epoch:
        """Return the epoch with the best dev score. On a tie, return the later one."""
        return max(reversed(history), key=lambda epoch: epoch["dev_score"])

    def finished(self, model: Model, predict: Predict) -> Model:
        """Add whatever is fitted after the network."""
        return model


# These are the default widths of the learned word embeddings, with and without frozen vectors.
_WORD_UNITS_BESIDE_A_TABLE = 32
_WORD_UNITS_ALONE = 128
#: Token pairs get embeddings of this width by default if the script has no spaces between words.
PAIR_UNITS = 16
# A warning is given if the dev score on raw text is lower than on the dev set's own tokens by more
# than this tolerance, and also by more than this many examples' share of the score.
_RAW_TOLERANCE = 0.015
_RAW_TOLERANCE_EXAMPLES = 3


class LabelledSet(TrainingSet):
    """The data of a labelling task, with gold labels or a teacher's."""

    data_class: type[EncodedData]
    gold: EncodedData | None
    # These say that the dev set is the training data, or that a model labelled it. Calibrating on
    # such data would make the model overconfident, so it keeps the calibration that it had.
    dev_is_seen = False
    dev_is_model_labelled = False

    def score(self, predictor: Labeller) -> float:
        return self.data_class.score(predictor, self.dev)

    def chosen_settings(self, settings: Any) -> dict[str, object]:
        chosen = super().chosen_settings(settings)
        if settings.word_units is None:
            has_table = bool(self.lexicon.tables)
            chosen["word_units"] = _WORD_UNITS_BESIDE_A_TABLE if has_table else _WORD_UNITS_ALONE
        if settings.pair_units is None:
            # The scripts are sorted by frequency, so this looks only at the main one.
            is_unspaced = UNSPACED_SCRIPTS.intersection(self.lexicon.scripts[:1])
            chosen["pair_units"] = PAIR_UNITS if is_unspaced else 0
        return chosen

    def initialised(self, model: Model) -> Model:
        return self.gold.initialised(model) if self.gold else model

    def best_epoch(self, history: Sequence[Epoch], epochs: int) -> Epoch:
        # Labels made by the starting model would favour the epoch that has changed least from it.
        if self.dev_is_model_labelled:
            return history[-1]
        if len(self.dev) < self.data_class.reliable_dev_size and not self.dev_is_seen:
            # On a small dev set an early epoch may win by luck, so only the second half competes.
            history = history[epochs // 2 :] or history[-1:]
        return super().best_epoch(history, epochs)

    def finished(self, model: Model, predict: Predict) -> Model:
        calibration = model.calibration
        model = replace(model, calibration=Calibration(class_weights=calibration.class_weights))
        if self.gold and (self.dev_is_model_labelled or not self.dev_is_seen):
            model = self.gold.complete(model, predict, self.dev)
        if not (self.dev_is_seen or self.dev_is_model_labelled):
            calibration = self.data_class.calibrate(predict(model), self.dev)
        model = replace(model, calibration=calibration)
        predictor = predict(model)
        scores = {**model.scores, "dev_score": self.score(predictor)}
        if (raw_score := self.data_class.raw_score(predictor, self.dev)) is not None:
            scores["raw_dev_score"] = raw_score
            _check_raw_score(scores["dev_score"] - raw_score, len(self.dev))
        return replace(model, scores=scores)

    def in_batches(self, lengths: np.ndarray, assemble: Assemble, size: int, seed: int) -> Batches:
        counts = lengths if self.data_class.is_per_token else np.ones_like(lengths)
        return Batches(lengths, counts, assemble, size, seed)


def _check_raw_score(score_drop: float, example_count: int) -> None:
    """Warn if raw text scores clearly lower than the dev set's own tokens do."""
    if score_drop > max(_RAW_TOLERANCE, _RAW_TOLERANCE_EXAMPLES / example_count):
        warn(
            f"The model scores {100 * score_drop:.1f} points lower on the dev set as raw text "
            "than on its tokens, so the data is cut where raw text is not. Add the marks that it "
            "cuts at to --split-characters, or give the model text that is already cut into tokens."
        )


class GoldSet(LabelledSet):
    """Labelled data, held in memory."""

    gold: EncodedData

    def __init__(
        self, gold: EncodedData, dev: Sequence, settings: Any, lexicon: Lexicon | None = None
    ) -> None:
        self.gold = gold
        self.data_class = type(gold)
        self.labels = gold.labels
        self.dev = dev
        self._lengths = np.array(list(map(len, gold.sequences)))
        self._seed = settings.seed
        self.schedule = gold.schedule(len(self._lengths), int(self._lengths.sum()))
        self.lexicon = lexicon or choose_lexicon(gold.spelling_counts(), gold.tokenizer, settings)
        self._words = TrainingWords(self.lexicon, gold.spellings, settings, self.data_class)

    @classmethod
    def from_corpus(cls, task: Task, corpus: Corpus, dev: Corpus | None, settings: Any) -> Self:
        assert isinstance(task, LabellingTask)
        gold, dev_examples = with_dev(corpus, dev, settings.seed)
        gold_set = cls(task.encoded_data(gold, settings), dev_examples, settings)
        gold_set.sources = described(gold, dev, len(dev_examples))
        return gold_set

    def batches(self, batch_size: int) -> Batches:
        return self.in_batches(self._lengths, self.assemble, batch_size, self._seed)

    def assemble(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        """Make a batch of the examples in these rows."""
        return self._words.batch([self.gold.example(row, rng) for row in rows], rng)
