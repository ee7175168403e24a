"""A labelling task's gold data as numbers, and how its models are scored and calibrated."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ner_app.formats.corpus import Corpus
from ner_app.settings import Settings
from ner_app.store.model import Calibration, Model
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.training_set import Predict


class EncodedExample(NamedTuple):
    sequence: np.ndarray  # numbers in a table of spellings
    targets: np.ndarray  # probabilities: `[tokens, tags]` or `[classes]`


class EncodedData(ABC):
    """An instance holds labelled data. The static methods serve any data of the task."""

    labels: tuple[str, ...]
    tokenizer: Tokenizer
    spellings: dict[str, int]
    sequences: list[np.ndarray]
    entity_hashes: np.ndarray | None = None
    is_per_token: ClassVar[bool] = False  # whether the loss is a mean over tokens, not over texts
    #: With fewer dev examples, a half-trained model may score best by luck, and is passed over.
    reliable_dev_size: ClassVar[int] = 0

    @abstractmethod
    def __init__(self, corpus: Corpus, settings: Settings, tokenizer: Tokenizer | None = None): ...

    @abstractmethod
    def example(self, row: int, noise: np.random.Generator) -> EncodedExample: ...

    def taught(self, sequence: np.ndarray, targets: np.ndarray) -> EncodedExample:
        """A teacher's example, in the shape of this data's own."""
        return EncodedExample(sequence, targets)

    @staticmethod
    def laid_out(
        example: EncodedExample, share: float, emoji: np.ndarray, noise: np.random.Generator
    ) -> EncodedExample:
        """With the noise of the setting `layout_noise`, if the task has it."""
        return example

    @staticmethod
    @abstractmethod
    def schedule(sequences: int, tokens: int) -> tuple[int, int]:
        """The batch size and the epochs that suit this much data."""

    @staticmethod
    @abstractmethod
    def score(predictor: Any, dev: Sequence) -> float:
        """From 0 to 1; the model that is kept has the highest."""

    @staticmethod
    def raw_score(predictor: Any, dev: Sequence) -> float | None:
        """`score` from raw text, where the examples came cut into tokens."""
        return None

    @staticmethod
    def calibrate(predictor: Any, dev: Sequence) -> Calibration:
        return Calibration()

    def initialised(self, model: Model) -> Model:
        """With whatever the data decides before training."""
        return replace(model, entity_hashes=self.entity_hashes)

    def complete(self, model: Model, predict: Predict, dev: Sequence) -> Model:
        """Add whatever is fitted after the network."""
        return model

    def sentences(self) -> list[list[str]]:
        spelt = list(self.spellings)
        return [[spelt[number] for number in sequence] for sequence in self.sequences]

    def spelling_counts(self) -> Counter[str]:
        times = np.bincount(np.concatenate(self.sequences), minlength=len(self.spellings))
        return Counter(dict(zip(self.spellings, times.tolist(), strict=True)))
