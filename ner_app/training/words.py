"""The training text's words, as the encoder needs them: vocabulary, case noise and word dropout."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ner_app.features import encode_words, features_for
from ner_app.features.lexicon import Lexicon, WordArrays, number_words, select_words
from ner_app.features.vector_sources import load_table
from ner_app.features.word_table import WordVectors, is_english, load_shipped
from ner_app.settings import Settings
from ner_app.text.languages import main_languages
from ner_app.text.tokenizer import Tokenizer
from ner_app.training import emoji
from ner_app.training.batches import Batch, stack
from ner_app.training.encoded_data import EncodedData, EncodedExample

log = logging.getLogger(__name__)
_WORD_GRAIN = 32


def choose_lexicon(spelt: Counter[str], tokenizer: Tokenizer, settings: Settings) -> Lexicon:
    """From each spelling's count in the training text."""
    counts = folded_counts(spelt, tokenizer)
    tables = _choose_tables(settings, list(spelt), counts)
    return lexicon_beside(tables, counts, tokenizer, settings)


def lexicon_beside(
    tables: Mapping[str, WordVectors],
    counts: Counter[str],
    tokenizer: Tokenizer,
    settings: Settings,
) -> Lexicon:
    vectors, subwords = tables.get("vectors"), tables.get("subwords")
    lexicon = Lexicon.build(tokenizer, counts, len(counts), vectors)
    learned = lexicon.words
    # Beside frozen vectors, a learned table mostly serves to learn the training text by heart.
    if tables and settings.learned_words != "all":
        missing = [word for word in learned if not (vectors and word in vectors.rows)]
        learned = missing if settings.learned_words == "missing" else []
    words, languages = learned[: settings.vocabulary_size], main_languages(counts)
    return replace(lexicon, words=words, subwords=subwords, languages=languages)


def folded_counts(spelt: Counter[str], tokenizer: Tokenizer) -> Counter[str]:
    counts = Counter[str]()
    for word, count in zip(tokenizer.fold(spelt), spelt.values(), strict=True):
        counts[word] += count
    return counts


def with_targets(inputs: Batch, targets: Sequence[np.ndarray]) -> Batch:
    if targets[0].ndim == 1:
        return {**inputs, "targets": np.stack(targets), "count": np.array(len(targets), "f4")}
    mask = inputs["tokens"] >= 0
    padded = np.ones((*mask.shape, targets[0].shape[1]), np.float32)
    padded[mask] = np.concatenate(targets)
    return {**inputs, "targets": padded, "count": np.array(mask.sum(), "f4")}


class TrainingWords:
    """Turns sequences of numbers in `spellings` into the network's inputs, with noise."""

    def __init__(
        self,
        lexicon: Lexicon,
        spellings: dict[str, int],
        settings: Settings,
        kind: type[EncodedData],
    ) -> None:
        self._settings, self._kind, spellings = settings, kind, dict(spellings)
        self._emoji = number_words(emoji.samples() if settings.layout_noise else [], spellings)
        spelt = list(spellings)
        self._recased = [
            number_words(list(map(change, spelt)), spellings)
            for change in ((str.lower, str.upper) if settings.case_noise else ())
        ]
        self._features = features_for(settings, lexicon)
        self._arrays = encode_words(self._features, lexicon, list(spellings))

    def batch(self, examples: Sequence[EncodedExample], noise: np.random.Generator) -> Batch:
        if share := self._settings.layout_noise:
            examples = [self._kind.laid_out(e, share, self._emoji, noise) for e in examples]
        sequences, targets = zip(*examples, strict=True)
        return with_targets(self._inputs(sequences, noise), targets)

    def _inputs(self, sequences: Sequence[np.ndarray], noise: np.random.Generator) -> WordArrays:
        rows = list(sequences)
        for index in np.flatnonzero(noise.random(len(rows)) < self._settings.case_noise):
            rows[index] = self._recased[noise.integers(2)][rows[index]]
        inputs = select_words(self._arrays, stack(rows, -1))
        # Unused words round the count up, since TensorFlow compiles a product for each shape.
        rounded = -(-len(inputs["word_ids"]) // _WORD_GRAIN) * _WORD_GRAIN
        for name, array in self._arrays.items():
            inputs[name] = np.resize(inputs[name], (rounded, *array.shape[1:]))
        draws = noise.random(rounded)
        for feature in self._features:
            inputs[feature.name][draws < feature.dropout(self._settings)] = 0
        return inputs


def _choose_tables(
    settings: Settings, spelt: list[str], counts: Counter[str]
) -> dict[str, WordVectors]:
    if source := settings.vectors:
        return {} if source.lower() == "none" else load_table(source, spelt, settings.subwords)
    is_foreign = settings.subwords and {*main_languages(counts)[:1]} - {"en"}
    if not is_foreign and is_english(counts, english := load_shipped("vectors")):
        return {"vectors": english}
    if not settings.subwords:
        return {}
    log.info(
        "The data does not look like English, so it gets the multilingual subword vectors. "
        "--vectors takes a file or a model for your language, `en` or `none`."
    )
    return {"subwords": load_shipped("subwords")}
