"""Multi-task pretraining: the sentences of several corpora, their batches, and the run.

One encoder learns under a head for each set of labels. `pretraining_network` has the Keras side.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ner_app.encoder.encoder import Weights
from ner_app.encoder.head import Calibration
from ner_app.encoder.lexicon import number_words
from ner_app.encoder.resizing import boundary_head
from ner_app.errors import DataError, SettingsError
from ner_app.formats.corpus import Corpus
from ner_app.settings import LabellingSettings
from ner_app.store.model import BareEncoder, digest
from ner_app.system import need_tensorflow
from ner_app.task import LabellingTask
from ner_app.text.scripts import has_unspaced
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.batches import Batch
from ner_app.training.encoded_data import TrainingWords, choose_lexicon, count_spellings
from ner_app.training.run import Output, Run
from ner_app.training.training_set import LabelledSet

#: Pretraining has much text and so overfits little. It therefore uses little dropout, and learns
#: an embedding for every common word.
PRETRAINING_DEFAULTS = {
    "learned_words": "all",
    "learning_rate": 0.004,
    "dropout": 0.1,
    "vector_dropout": 0.04,
    "case_noise": 0.1,
}
#: A token with this label id adds nothing to its head's loss.
UNKNOWN = -1
# A run reads about this many tokens, in at least one epoch and at most `_MOST_EPOCHS`.
_TOKEN_BUDGET = 30_000_000
_MOST_EPOCHS = 10
# The batch size is chosen to give about this many steps an epoch, but stays between the two bounds.
_TARGET_STEPS_AN_EPOCH = 100
_SMALLEST_BATCH = 8
_LARGEST_BATCH = 96
# TensorFlow compiles a matrix product anew for each shape. To keep the shapes few, the number of a
# head's rows is padded to a multiple of this.
_ROW_COUNT_MULTIPLE = 64
# Sentences of roughly one length share a batch, which saves steps of the loop over time. They are
# sorted by (length + offset) times log-normal noise, whose sigma is the blur.
_LENGTH_BLUR = 0.3
_LENGTH_OFFSET = 4
# These number two separate streams of random numbers.
_ORDER_STREAM = 0
_AUGMENTATION_STREAM = 1


class LabelledSentence(NamedTuple):
    """A sentence for pretraining, and its labels by the name of their head.

    A head's label is one class for the whole sentence, or a list with a tag or None for each word.
    """

    words: Sequence[str]
    labels: Mapping[str, str | Sequence[str | None]]


@dataclass
class HeadLabels:
    """The labels that one head chooses from, numbered in the order in which they were met."""

    is_per_token: bool
    numbers: dict[str, int] = field(default_factory=dict)

    def number(self, label: str | None) -> int:
        """Return the label's id. A label that is new gets the next free id."""
        return UNKNOWN if label is None else self.numbers.setdefault(label, len(self.numbers))


class Mixture:
    """Holds sentences as arrays of ids, so that tens of millions of words fit in memory."""

    def __init__(self, settings: LabellingSettings) -> None:
        self.tokenizer = Tokenizer.build(settings.split_characters)
        self.spellings: dict[str, int] = {}
        self.heads: dict[str, HeadLabels] = {}
        self.sequences: list[np.ndarray] = []
        self.targets: list[dict[str, np.ndarray]] = []
        self.repeats: list[int] = []

    def add(self, sentences: Iterable[LabelledSentence], repeats: int = 1) -> None:
        """Add sentences, which every epoch will read `repeats` times."""
        if not isinstance(repeats, int) or repeats < 1:
            raise SettingsError(f"A corpus cannot be read {repeats!r} times: give 1 or more.")
        for words, labels in sentences:
            if isinstance(words, str) or not words or not all(words):
                raise DataError(f"{words!r:.60} is no sentence: give a list of its words.")
            self.sequences.append(number_words(words, self.spellings))
            targets = {name: self._label_ids(name, labels[name], words) for name in labels}
            self.targets.append(targets)
            self.repeats.append(repeats)

    def add_corpus(self, task: LabellingTask, corpus: Corpus, repeats: int = 1) -> None:
        """Add a task's corpus under a new head."""
        if task.variant_of:
            raise SettingsError(f"Pretraining has no head for {task.name}: give {task.family}.")
        self.add(self._sentences(task, corpus, f"corpus {len(self.heads) + 1}"), repeats)

    def fingerprint(self) -> str:
        """Return a hash of all that was added."""

        def parts() -> Iterator[bytes]:
            yield ascii((list(self.spellings), self.heads, self.repeats)).encode()
            for sequence, targets in zip(self.sequences, self.targets, strict=True):
                yield sequence.tobytes()
                for name, labels in targets.items():
                    yield ascii(name).encode() + labels.tobytes()

        return digest(parts())

    def uses_pairs(self) -> np.ndarray:
        """Say for each sentence whether it gets pair vectors.

        Pairs stand in for words in scripts without spaces. Where there are such sentences, the
        others get none, so that they neither fill the hashed table nor come to depend on it.
        """
        is_unspaced = np.array(list(map(has_unspaced, self.spellings)))
        uses_pairs = np.array([is_unspaced[sequence].any() for sequence in self.sequences])
        return uses_pairs if uses_pairs.any() else ~uses_pairs

    def _sentences(
        self, task: LabellingTask, corpus: Corpus, head: str
    ) -> Iterator[LabelledSentence]:
        """Cut a corpus as the task does, and take each target's likeliest column as its label."""
        # The sentences are made only once, so the augmentation that swaps names is turned off.
        settings = task.settings_class().model_copy(update={"name_swap": 0.0})
        encoded = task.encoded_data(corpus, settings, self.tokenizer)
        task_head = task.head(settings, encoded.labels, {}, Calibration())
        names = getattr(task_head, "tags", encoded.labels)
        rng = np.random.default_rng(0)
        for row, words in enumerate(encoded.sentences()):
            targets = encoded.example(row, rng).targets
            if targets.ndim == 1:
                yield LabelledSentence(words, {head: names[targets.argmax()]})
            else:
                # A token whose tag is unknown has a 1 for every tag, so its sum is more than 1.
                tags = [names[token.argmax()] if token.sum() == 1 else None for token in targets]
                yield LabelledSentence(words, {head: tags})

    def _label_ids(
        self, name: str, labels: str | Sequence[str | None], words: Sequence[str]
    ) -> np.ndarray:
        """Return the ids of a sentence's labels for one head, and refuse labels that do not fit."""
        is_per_token = not isinstance(labels, str)
        head = self.heads.setdefault(name, HeadLabels(is_per_token))
        if head.is_per_token != is_per_token or (is_per_token and len(labels) != len(words)):
            need = "a tag or None for each word" if head.is_per_token else "one class"
            raise DataError(f"The labels for {name} do not fit {words!r:.60}: give {need}.")
        label_list = [labels] if isinstance(labels, str) else labels
        return np.fromiter(map(head.number, label_list), np.int32, len(label_list))


class MixedSet(LabelledSet):
    """A mixture with its lexicon and its schedule. It has no dev set."""

    gold = None

    def __init__(self, mixture: Mixture, settings: LabellingSettings) -> None:
        self._mixture = mixture
        self._settings = settings
        counts = count_spellings(mixture.sequences, mixture.spellings)
        self.lexicon = choose_lexicon(counts, mixture.tokenizer, settings)
        sentence_count = len(mixture.sequences)
        token_count = counts.total()
        epochs = np.clip(math.ceil(_TOKEN_BUDGET / token_count), 1, _MOST_EPOCHS)
        batch_size = np.clip(
            sentence_count // _TARGET_STEPS_AN_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH
        )
        self.schedule = int(batch_size), int(epochs)
        self.sources = {
            "Pretraining": f"{sentence_count:,} sentences of {token_count:,} tokens, under "
            f"{len(mixture.heads)} heads"
        }

    def batches(self, batch_size: int) -> "MixedBatches":
        words = TrainingWords(self.lexicon, self._mixture.spellings, self._settings)
        return MixedBatches(self._mixture, words, batch_size, self._settings.seed)


class MixedBatches:
    """Batches that mix the corpora. The seed and the step fix each, so a run can resume anywhere.

    Besides the encoder's inputs, a batch has `rows_N` and `labels_N` for head number N. A row is a
    sentence's index, or a token's index in the flattened `[sentences, time]`.
    """

    def __init__(self, mixture: Mixture, words: TrainingWords, batch_size: int, seed: int) -> None:
        self._mixture = mixture
        self._words = words
        self._seed = seed
        self._lengths = np.array([len(sequence) for sequence in mixture.sequences])
        self._uses_pairs = mixture.uses_pairs().astype(np.float32)
        self._rows = np.repeat(np.arange(len(self._lengths)), mixture.repeats)
        self.steps_an_epoch = math.ceil(len(self._rows) / batch_size)
        self._epoch = lru_cache(1)(self._plan_epoch)

    def __call__(self, step: int, shard: int = 0, shards: int = 1) -> Batch:
        """Return one shard of a step's batch. Its `count` is the whole batch's."""
        mixture = self._mixture
        epoch, position = divmod(step, self.steps_an_epoch)
        rows = self._epoch(epoch)[position]
        rng = np.random.default_rng([self._seed, _AUGMENTATION_STREAM, step])
        batch = self._words.inputs([mixture.sequences[row] for row in rows], rng)
        batch["count"] = np.array(self._lengths[rows].sum(), np.float32)
        batch["tokens"] = batch["tokens"][shard::shards]
        batch["uses_pairs"] = self._uses_pairs[rows[shard::shards], None, None]
        targets = [mixture.targets[row] for row in rows[shard::shards]]
        for head_index, (name, head) in enumerate(mixture.heads.items()):
            width = batch["tokens"].shape[1] if head.is_per_token else 1
            labelled_rows, labels = _labelled_rows(targets, name, width)
            batch[f"rows_{head_index}"] = labelled_rows
            batch[f"labels_{head_index}"] = labels
        return batch

    def _plan_epoch(self, epoch: int) -> list[np.ndarray]:
        """Deal the sentences into batches that hold about the same number of tokens."""
        rng = np.random.default_rng([self._seed, _ORDER_STREAM, epoch])
        lengths = self._lengths[self._rows]
        length_factors = rng.lognormal(0, _LENGTH_BLUR, len(lengths))
        order = np.argsort((lengths + _LENGTH_OFFSET) * length_factors)
        # Cut that order where the running total reaches each equal part of the whole.
        totals = lengths[order].cumsum()
        steps = np.arange(1, self.steps_an_epoch)
        even_cuts = totals.searchsorted(steps / self.steps_an_epoch * totals[-1], "right")
        # However uneven the lengths, no batch may be empty. `Batches` explains this formula.
        most_spare = len(order) - self.steps_an_epoch
        cuts = steps + np.clip(np.maximum.accumulate(even_cuts - steps), 0, most_spare)
        batches = np.split(self._rows[order], cuts)
        return [batches[index] for index in rng.permutation(len(batches))]


def _labelled_rows(
    targets: Sequence[Mapping[str, np.ndarray]], name: str, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a label for this head, and those labels, padded with UNKNOWN."""
    grid = np.full((len(targets), width), UNKNOWN, np.int32)
    for row, by_head in zip(grid, targets, strict=True):
        if name in by_head:
            row[: len(by_head[name])] = by_head[name]
    rows = np.flatnonzero(grid != UNKNOWN).astype(np.int32)
    # `-n % m` is what must be added to n to reach a multiple of m.
    padding = (0, -len(rows) % _ROW_COUNT_MULTIPLE)
    return np.pad(rows, padding), np.pad(grid.ravel()[rows], padding, constant_values=UNKNOWN)


def _boundary_heads(weights: Weights, heads: Sequence[HeadLabels], layers: int) -> Weights:
    """Make each layer's boundary head from the first of the heads that finds entities."""
    for head_index, head in enumerate(heads):
        boundaries: Weights = {}
        for layer_index in range(layers if head.is_per_token else 0):
            layer = {
                name: weights[f"head_{head_index}_{layer_index}/{name}"]
                for name in ("kernel", "bias")
            }
            boundaries |= boundary_head(layer_index, list(head.numbers), layer)
        if boundaries:
            return boundaries
    return {}


def pretrain_on(
    mixture: Mixture, settings: LabellingSettings, output: Output, cells: Sequence[type]
) -> bool:
    """Train an encoder and save it without its heads. Say whether this worker is the chief."""
    if not mixture.heads:
        raise DataError("There is nothing to pretrain on: give at least one labelled corpus.")
    for name, head in mixture.heads.items():
        if len(head.numbers) < 2:
            raise DataError(f"The head {name} has under two labels to tell apart: leave it out.")
    run = Run(BareEncoder(), {"data": mixture.fingerprint()}, settings, output)
    if run.begin():
        data = MixedSet(mixture, settings)
        model = run.prepare(data)
        need_tensorflow(settings.directions)
        from ner_app.training.pretraining_network import HEAD_PREFIXES, PretrainingNetwork

        network = PretrainingNetwork(model, list(mixture.heads.values()), cells)
        weights = run.train_without_dev(network, data.batches(model.settings.batch_size))
        encoder_weights = {
            name: weights[name] for name in weights if not name.startswith(HEAD_PREFIXES)
        }
        encoder_weights |= _boundary_heads(weights, network.heads, settings.layers)
        run.save(replace(model, weights=encoder_weights))
    return run.is_chief
