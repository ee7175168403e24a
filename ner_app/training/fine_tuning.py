"""Training that starts from trained weights: from an encoder, or from a whole model.

From an encoder, the head starts afresh. From a model of the same task, the task's subclass of
`FineTuning` chooses the labels and fits the old head to them.
"""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ner_app.encoder.encoder import Encoder, Weights
from ner_app.encoder.lexicon import Lexicon
from ner_app.encoder.resizing import (
    RECURRENT_SETTINGS,
    first_tagger_head,
    fitted_weights,
    kept_layers,
)
from ner_app.errors import SettingsError, warn
from ner_app.formats.corpus import Corpus
from ner_app.formats.labels import spelt_as
from ner_app.runtime.labeller import Labeller
from ner_app.settings import FEW_EXAMPLES, Group
from ner_app.store.folder import ShippedModel, catalogue
from ner_app.store.model import Model, headless
from ner_app.task import LabellingTask
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.data_sources import described, with_dev
from ner_app.training.encoded_data import EncodedData, folded_counts, lexicon_beside
from ner_app.training.run import Run
from ner_app.training.training_set import GoldSet

log = logging.getLogger(__name__)
#: This value of `from_model` asks for random weights.
FRESH = "none"
#: A run's record names its start under this entry, which a run from random weights lacks.
START_ENTRY = "--from model"
#: A run may choose other values of these than the encoder that it starts from has.
FREE_SETTINGS = (*RECURRENT_SETTINGS, "size", "split_characters", "pair_units")
# With fewer examples than this, no dev set is split off, because a tenth of them is too few to
# give a useful score.
_FEWEST_TO_SPLIT = 300
# This is subtracted from an added label's bias, so that the model keeps its old predictions until
# it has learned the new label.
NEW_LABEL_BIAS = 2.0
# Fine-tuning a whole model takes a number of epochs between these two.
_FEWEST_EPOCHS = 3
_MOST_EPOCHS = 50
#: A confusion count, keyed by (the data's label, the old model's prediction or None).
Readings = Counter[tuple[str, str | None]]


def is_fresh(from_model: object) -> bool:
    """Say whether `from_model` asks for random weights."""
    return isinstance(from_model, str) and from_model.strip().lower() == FRESH


class Start(ABC):
    """Trained weights that a run starts from. `name` is what the model's card calls them."""

    def __init__(self, task: LabellingTask, encoder: Encoder, name: str) -> None:
        self.task = task
        self.encoder = encoder
        self.name = name

    @property
    @abstractmethod
    def architecture(self) -> dict[str, Any]:
        """The settings that the weights fix, which the run must keep."""

    @property
    @abstractmethod
    def sources(self) -> dict[str, object]:
        """What the run's record says of its start."""

    @abstractmethod
    def prepare(self, run: Run, corpus: Corpus, dev: Corpus | None) -> tuple[Model, GoldSet]:
        """Return the model with its first weights, and what it learns from."""

    def lexicon_for(
        self, spelling_counts: Counter[str], tokenizer: Tokenizer, settings: Any
    ) -> Lexicon:
        """Return the encoder's lexicon, extended by the data's words and characters."""
        old = self.encoder.lexicon
        # Keep the data's rules for splitting words, but take the encoder's rules for lower case,
        # because its vocabularies were built with those.
        folding = {name: old.tokenizer.tables[name] for name in ("fold_from", "fold_to")}
        tokenizer = Tokenizer(tokenizer.tables | folding)
        counts = folded_counts(spelling_counts, tokenizer)
        return self.joined(lexicon_beside(old.tables, counts, tokenizer, settings))

    def joined(self, new: Lexicon) -> Lexicon:
        """Join the encoder's lexicon and the data's."""
        return extended(self.encoder.lexicon, new)


class EncoderStart(Start):
    """Starts a run from an encoder, with a new head. It keeps whichever layers fit the settings."""

    @property
    def architecture(self) -> dict[str, Any]:
        values = self.encoder.settings.values_in(Group.ENCODER, Group.STORED)
        # The run cuts text by the latest rules, whichever the encoder was trained with.
        unfixed = (*FREE_SETTINGS, "tokenizer_version")
        return {name: value for name, value in values.items() if name not in unfixed}

    @property
    def sources(self) -> dict[str, object]:
        return {START_ENTRY: headless(self.encoder).fingerprint}

    def joined(self, new: Lexicon) -> Lexicon:
        """The new head learns from the data alone, so the model reads only the data's languages."""
        return replace(super().joined(new), scripts=new.scripts, languages=new.languages)

    def prepare(self, run: Run, corpus: Corpus, dev: Corpus | None) -> tuple[Model, GoldSet]:
        settings: Any = run.settings
        gold, dev_examples = with_dev(corpus, dev, settings.seed)
        encoded = self.task.encoded_data(gold, settings)
        lexicon = self.lexicon_for(encoded.spelling_counts(), encoded.tokenizer, settings)
        data = GoldSet(encoded, dev_examples, settings, lexicon)
        data.sources = {"Started from": self.name, **described(gold, dev, len(dev_examples))}
        if kept_layers(self.encoder, settings):
            batch_size, epochs = data.schedule
            token_count = sum(map(len, encoded.sequences))
            data.schedule = batch_size, min(epochs, _epochs_from_an_encoder(token_count))
        return self.with_first_weights(run.prepare(data, self.encoder.notices)), data

    def with_first_weights(self, model: Model) -> Model:
        """Give an untrained model the encoder's weights that fit it, and say which those are."""
        log.info(self._description(model.settings))
        weights = fitted_weights(self.encoder.with_lexicon(model.lexicon), model.settings)
        if tags := getattr(model.head, "tags", None):
            weights |= first_tagger_head(self.encoder, model.settings, tags)
        return replace(model, weights=weights | model.weights)

    def _description(self, settings: Any) -> str:
        old = self.encoder.settings
        layers = kept_layers(self.encoder, settings)
        if not layers:
            return f"Starting from the word features of {self.name}. The recurrent layers are new."
        notes = [f"Starting from the encoder {self.name}, with a new head."]
        if layers < old.layers:
            notes.append(f"It takes the first {layers} of its {old.layers} layers.")
        if layers < settings.layers:
            notes.append(f"The layers above its {layers} are new.")
        if old.units < settings.units:
            notes.append(f"Each layer gains {settings.units - old.units} new units.")
        return " ".join([*notes, "For random weights, give --from none."])


def _epochs_from_an_encoder(tokens: int) -> int:
    """Return the most epochs for pretrained layers: 40 for 5,000 tokens, and 16 for 200,000."""
    return round(40 * (5000 / tokens) ** 0.25)


class FineTuning(Start):
    """Starts a run from a model of the same task, whose head is kept as far as it fits."""

    #: Whether the data may leave some of the model's labels unmarked.
    takes_partial_labels = False
    #: A run takes about this many steps, unless that would need too few or too many epochs.
    steps = 600
    least_batch_size = 1

    def __init__(
        self, task: LabellingTask, old: Labeller, name: str, replace_labels: bool, all_marked: bool
    ) -> None:
        super().__init__(task, old.encoder, name)
        self.old = old
        self.base = old.model
        self.replaces_labels = replace_labels
        self.all_marked = all_marked
        if all_marked and not self.takes_partial_labels:
            raise SettingsError("--all-labels-marked is for ner only: leave it out.")

    @property
    def architecture(self) -> dict[str, Any]:
        return self.base.settings.architecture()

    @property
    def sources(self) -> dict[str, object]:
        return {
            START_ENTRY: self.base.fingerprint,
            "--replace-labels": self.replaces_labels,
            "--all-labels-marked": self.all_marked,
        }

    def encode(self, gold: Corpus, settings: Any) -> EncodedData:
        """Return the data as ids, under the labels that the new model will have."""
        return self.task.encoded_data(gold, settings, self.encoder.lexicon.tokenizer)

    @abstractmethod
    def with_head(self, model: Model, data: GoldSet) -> Model:
        """Make the old head's weights and calibration, which `model` has, fit its labels."""

    def prepare(self, run: Run, corpus: Corpus, dev: Corpus | None) -> tuple[Model, GoldSet]:
        settings = run.settings
        corpus = spelt_as(corpus, self.base.labels)
        dev = dev and spelt_as(dev, self.base.labels)
        if dev or len(corpus.examples) >= _FEWEST_TO_SPLIT:
            gold, dev_examples = with_dev(corpus, dev, settings.seed)
        else:
            gold = corpus
            dev_examples = corpus.examples
            warn(
                f"With under {_FEWEST_TO_SPLIT} examples, none is set aside: dev scores are on "
                "the training data and too high. For a fair score, give --dev."
            )
        encoded = self.encode(gold, settings)
        lexicon = self.lexicon_for(encoded.spelling_counts(), encoded.tokenizer, settings)
        data = GoldSet(encoded, dev_examples, settings, lexicon)
        data.sources = {"Started from": self.name, **described(gold, dev, len(dev_examples))}
        data.dev_is_seen = dev_examples is gold.examples
        if data.dev_is_seen:
            data.sources["Dev set"] = "the training data itself, so the score is too high"
        batch_size = settings.batch_size or max(data.schedule[0], self.least_batch_size)
        epochs = np.clip(
            self.steps * batch_size // len(encoded.sequences), _FEWEST_EPOCHS, _MOST_EPOCHS
        )
        data.schedule = batch_size, int(epochs)

        model = run.prepare(data, self.encoder.notices)
        weights = self.encoder.with_lexicon(model.lexicon).weights | self.base.head.weights
        model = replace(model, weights=weights, calibration=self.base.calibration)
        return self.with_head(model, data), data


def extended(old: Lexicon, new: Lexicon) -> Lexicon:
    """Join two lexicons. The old one's words keep their ids."""
    words = list(dict.fromkeys([*old.words, *new.words]))
    log.info(f"Added {len(words) - len(old.words):,} words to the vocabulary.")
    characters = "".join(sorted({*old.characters, *new.characters}))
    scripts = list(dict.fromkeys([*old.scripts, *new.scripts]))
    # A lexicon lists no languages where they are many or unknown.
    is_multilingual = old.subwords and not old.languages
    languages = []
    if new.languages and not is_multilingual:
        languages = sorted({*old.languages, *new.languages})
    return replace(new, words=words, characters=characters, scripts=scripts, languages=languages)


def closest_labels(readings: Readings, least_share: float) -> dict[str, str]:
    """Return for each of the data's labels what the old model most often calls it.

    A label is left out where that accounts for less than `least_share` of its examples.
    """
    totals = Counter[str]()
    for (label, _), count in readings.items():
        totals[label] += count
    closest: dict[str, str] = {}
    # The commonest pairs come first, so `setdefault` keeps each label's commonest prediction.
    for (label, old_label), count in readings.most_common():
        if old_label and count >= least_share * totals[label]:
            closest.setdefault(label, old_label)
    return closest


def label_mixture(
    old: Sequence[str], new: Sequence[str], closest: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Say how to make each new label's weights from the old labels'.

    Returns:
        The mixture, an `[old, new]` matrix by which a new label copies the closest old label's
        weights, or else takes the mean of them all. Then the `[new]` amounts to subtract from the
        biases, so that a copy does not tie with the label that it was copied from.
    """
    sources = [label if label in old else closest.get(label) for label in new]
    mixture = np.equal.outer(np.array(old, object), np.array(sources, object)).astype(np.float32)
    has_no_source = ~mixture.any(axis=0)
    mixture[:, has_no_source] = 1 / len(old)
    competes_with_source = [
        label != source and source in new for label, source in zip(new, sources, strict=True)
    ]
    return mixture, NEW_LABEL_BIAS * np.array(competes_with_source, np.float32)


def mixed_head(base: Model, mixture: np.ndarray, penalties: np.ndarray) -> Weights:
    """Return the old head's last layer with its columns mixed as `label_mixture` says."""
    return {
        "head/kernel": base.weights["head/kernel"] @ mixture,
        "head/bias": base.weights["head/bias"] @ mixture - penalties,
    }


def suggest_start(model: Model, examples: int) -> None:
    """Suggest a shipped model to start from. Its licence is share-alike, so the user decides."""
    if examples < FEW_EXAMPLES and (start := _closest_shipped_model(model)):
        log.info(
            f"With only {examples:,} examples, --from {start.name} usually scores far higher. "
            f"Its licence, {start.licence}, then covers your model too."
        )


def _closest_shipped_model(model: Model) -> ShippedModel | None:
    """Return the shipped model of this task that best suits the data's language and labels."""
    lexicon = model.lexicon
    family = model.task.family
    languages = {*lexicon.languages} or ({"en"} if lexicon.vectors else set())
    same_task = [shipped for shipped in catalogue() if shipped.task == family]
    if same_language := [shipped for shipped in same_task if languages & {*shipped.languages}]:
        # Choose the one that shares the most labels with the data.
        return max(same_language, key=lambda shipped: len({*model.labels} & {*shipped.labels}))
    # No shipped model is known to transfer to a script other than Latin.
    if "LATIN" not in lexicon.scripts[:1]:
        return None
    return next((shipped for shipped in same_task if shipped.also_reads), None)
