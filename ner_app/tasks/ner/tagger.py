"""The tagger: its head, a CRF over BIOES tags, and the predictor that takes raw text to entities.

Prediction imports this module, so the head's Keras side imports TensorFlow inside its methods.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_app.encoder.encoder import Encoder, Weights
from ner_app.encoder.head import TokenHead, soft_cross_entropy
from ner_app.rules.matchers import Match
from ner_app.runtime.labeller import Labeller, WindowScorer
from ner_app.runtime.texts import given_tokens, sentence_windows
from ner_app.scoring.calibration import apply_platt
from ner_app.tasks.ner.constraints import Constraints, TagRun, constrain, run_probabilities
from ner_app.tasks.ner.decoding import Decoder, FoundEntities
from ner_app.tasks.ner.finder import EntityFinder
from ner_app.tasks.ner.results import Document, Entity
from ner_app.tasks.ner.steps import add_matches, vote, widen_to_tokens
from ner_app.tasks.ner.tags import entity_tags, tag_names
from ner_app.text.spans import Tokenised
from ner_app.text.tokenizer import Tokens
from ner_app.text.windows import SENTENCE_MARGIN, SENTENCE_WINDOW, Windows, cut_windows

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from ner_app.encoder.keras_encoder import KerasStates
    from ner_app.tasks.ner.data import TaggedText

_EXAMPLES_AT_ONCE = 2000


class EntityHead(TokenHead):
    """Scores each token's tags, by a CRF or by a softmax. Either is decoded as a CRF."""

    level = "span"
    weight_prefixes = (*TokenHead.weight_prefixes, "transitions")

    @cached_property
    def tags(self) -> list[str]:
        return tag_names(self.labels)

    @property
    def columns(self) -> int:
        return len(self.tags)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.weights["transitions"])

    def layers(self, encoder: Encoder, encoded: KerasStates) -> keras.KerasTensor:
        return self.tag_scores(self.hidden_layers(encoded.states, encoded.policy))

    def tag_scores(self, states: keras.KerasTensor) -> keras.KerasTensor:
        """Add the last layer, which gives `[batch, time, tags]`."""
        import keras

        from ner_app.layers import CRF

        if self.settings.head == "crf":
            return CRF(self.tags, scores_only=True, name="head", dtype="float32")(states)
        return keras.layers.Dense(self.columns, name="head", dtype="float32")(states)

    def loss(
        self, network: keras.Model, scores: tf.Tensor, batch: Mapping[str, tf.Tensor]
    ) -> tf.Tensor:
        import tensorflow as tf

        targets = batch["targets"]
        mask = batch["tokens"] >= 0  # Padding has a negative id.
        if self.settings.head == "crf":
            return -tf.reduce_sum(network.get_layer("head").log_likelihood(scores, targets, mask))
        # A token whose tag is unknown allows every tag, so its targets add up to more than 1.
        # Those of any other token add up to 1, and 1.5 leaves room for rounding.
        is_known = mask & (tf.reduce_sum(targets, axis=-1) < 1.5)
        return tf.reduce_sum(tf.where(is_known, soft_cross_entropy(scores, targets), 0.0))

    def gradient_sharing(self) -> np.ndarray | None:
        """Give each tag the gradients of all four tags of its type, as `[tags, tags]`.

        With few examples, a type may never be seen as a single word. Its `S` tag then still learns
        what such names look like from its `B`, `I` and `E`.
        """
        if not self.settings.share_tags:
            return None
        types = np.array([tag.partition("-")[2] for tag in self.tags])
        sharing = np.equal.outer(types, types).astype(np.float32)
        # A tag's own gradient counts twice, so that the four can still come to differ.
        return sharing + np.diag(types != "").astype(np.float32)

    def probabilities(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return each tag's marginal, by the forward-backward algorithm."""
        return self.decoder.tag_probabilities(scores, lengths)

    def decoding_weights(self) -> Weights:
        """Score illegal moves minus infinity, so that even a softmax's tags come out legal."""
        from ner_app.layers.crf import legal_moves

        learned = self.weights.get("head/transitions", 0.0)
        return {"transitions": np.where(legal_moves(self.tags), learned, -np.inf)}


class Tagger(EntityFinder, Labeller):
    """Finds the entities in texts. Call it with one text, or its `pipe` with many."""

    @property
    def entity_hashes(self) -> set[int]:
        """The hashes of the names in its labelled data, if it has kept them."""
        hashes = self.model.entity_hashes
        return set() if hashes is None else set(hashes.tolist())

    def marginals(self, tokens: Tokens, constraints: Constraints | None = None) -> np.ndarray:
        """Return each tag's probability, `[tokens, tags]`, given what any rules have fixed."""
        scorer = self._sentence_scorer(tokens, constraints)
        return scorer.by_token(self.head.probabilities, self.head.columns)

    def span_scores(self, examples: Sequence[TaggedText]) -> Iterator[float | None]:
        """Yield the calibrated score that the network gives to each example's spans in turn.

        None stands for a span that the tagger could never find: one with a label that it lacks, or
        that cuts a token or runs over a sentence's end.
        """
        examples = [example for example in examples if example.spans]
        for start in range(0, len(examples), _EXAMPLES_AT_ONCE):
            probabilities = self._span_probabilities(examples[start : start + _EXAMPLES_AT_ONCE])
            scores = self._calibrated(np.nan_to_num(probabilities)).tolist()
            for probability, score in zip(probabilities, scores, strict=True):
                yield None if np.isnan(probability) else score

    # From texts to documents

    def _documents(self, texts: list[Any], context: bool | None) -> list[Document]:
        documents = self.find(texts, context)
        self.add_warnings(documents)
        return documents

    def find(
        self, texts: list[Any], context: bool | None, tokens: Tokens | None = None
    ) -> list[Document]:
        """Tag a batch of texts, all raw or all tokenised, with no check of their language.

        `tokens` are those of raw texts, if this tagger's tokenizer has cut them already.
        """
        documents, tokens = self._tokenised(texts, tokens)

        constraints = None
        matches: Sequence[Sequence[Match]] = [()] * len(documents)
        if self.model.rules:
            strings = [document.text for document in documents]
            matches = self.model.rules.find(strings, tokens)
            tokens, constraints = constrain(strings, tokens, matches, self.labels)
        if tokens.words:
            self._add_entities(documents, tokens, constraints)

        steps = []
        if isinstance(texts[0], Tokenised):
            steps.append(widen_to_tokens(matches))
        if self.model.rules:
            steps.append(add_matches(matches))
        if context:
            steps.append(vote(range(len(documents))))
        elif context is None and self.settings.context:
            steps.append(vote(_texts_of_several_sentences(tokens)))
        for step in steps:
            documents = step(documents)
        return documents

    def _tokenised(self, texts: list[Any], tokens: Tokens | None) -> tuple[list[Document], Tokens]:
        """Return documents that have no entities yet, and the tokens that the network reads."""
        if not isinstance(texts[0], Tokenised):
            return [Document(text, []) for text in texts], tokens or self.tokenizer.split(texts)
        documents = [Document(sentence.text, [], sentence.tokens) for sentence in texts]
        # Given tokens are cut further where raw text would be, as they were in training.
        refined = zip(texts, self.tokenizer.refined(texts), strict=True)
        sentences = [Tokenised(sentence.text, offsets) for sentence, offsets in refined]
        return documents, given_tokens(sentences)

    def _add_entities(
        self, documents: list[Document], tokens: Tokens, constraints: Constraints | None
    ) -> None:
        entities = self._find_entities(tokens, constraints)
        if constraints:
            # The rules' matches are added later, under their own labels.
            entities = entities.select(constraints.is_free[entities.first])
        # Round to float32, since the last digits of a float64 would depend on the batch.
        scores = self._calibrated(entities.probability).astype(np.float32)
        rows = zip(
            tokens.text[entities.first].tolist(),
            tokens.starts[entities.first].tolist(),
            tokens.ends[entities.last].tolist(),
            entities.label.tolist(),
            scores.tolist(),
            strict=True,
        )
        for text_index, start, end, label, score in rows:
            document = documents[text_index]
            entity = Entity(start, end, self.labels[label], document.text[start:end], score)
            document.entities.append(entity)

    def _calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        calibration = self.model.calibration
        return apply_platt(probabilities, calibration.slope, calibration.shift)

    # From tokens to entities

    def _sentence_scorer(self, tokens: Tokens, constraints: Constraints | None) -> WindowScorer:
        """Return a scorer for these tokens' sentences, which applies the rules' constraints."""
        scorer = self.window_scorer(tokens.words, sentence_windows(tokens))
        if constraints:
            return replace(scorer, adjust=constraints.apply)
        return scorer

    def _find_entities(self, tokens: Tokens, constraints: Constraints | None) -> FoundEntities:
        """Find entities, as indices into all the tokens. An entity's `row` is its window."""
        scorer = self._sentence_scorer(tokens, constraints)
        windows = scorer.windows
        decoder = self.head.decoder

        def decode(batch_windows: np.ndarray, scores: np.ndarray) -> FoundEntities:
            entities = decoder(scores, windows.length[batch_windows])
            window = batch_windows[entities.row]
            return entities.moved(window, windows.start[window])

        batches = scorer.map(decode, decoder.batch_tokens)
        if len(windows.start) == 1:
            return batches[0]
        entities = FoundEntities.joined(batches)
        return _stitched(entities, self._anchors(entities), windows)

    def _anchors(self, entities: FoundEntities) -> np.ndarray:
        """Return each entity's anchor: the token that decides which window's answer is kept."""
        return entities.first

    # The probabilities of given spans

    def _span_probabilities(self, examples: Sequence[TaggedText]) -> np.ndarray:
        """Return the probability of each example's spans in turn, or NaN if it is impossible."""
        words: list[str] = []
        sentence_lengths: list[int] = []
        runs: list[TagRun | None] = []
        for example in examples:
            sentences = self.tokenizer.sentences_of(example.text, example.tokens)
            token_starting_at = {}
            token_ending_at = {}
            for start, end in chain.from_iterable(sentences):
                token_starting_at[start] = len(words)
                token_ending_at[end] = len(words)
                words.append(example.text[start:end])
            sentence_lengths += map(len, sentences)

            for start, end, label in example.spans:
                if start in token_starting_at and end in token_ending_at and label in self.labels:
                    first = token_starting_at[start]
                    length = token_ending_at[end] + 1 - first
                    runs.append((first, entity_tags(self.labels.index(label), length)))
                else:
                    runs.append(None)

        if not any(runs):
            return np.full(len(runs), np.nan)
        windows = cut_windows(np.array(sentence_lengths), SENTENCE_WINDOW, SENTENCE_MARGIN)
        return self._run_probabilities(runs, self.window_scorer(words, windows))

    def _run_probabilities(self, runs: Sequence[TagRun | None], scorer: WindowScorer) -> np.ndarray:
        return run_probabilities(runs, scorer.windows, scorer.scores, self.head.decoder)


def _texts_of_several_sentences(tokens: Tokens) -> set[int]:
    """Return the indices of the texts that have more than one sentence."""
    sentence_texts = tokens.text[tokens.opens_sentence].tolist()
    return {text for text, next_text in pairwise(sentence_texts) if text == next_text}


def _stitched(entities: FoundEntities, anchors: np.ndarray, windows: Windows) -> FoundEntities:
    """Merge the entities of overlapping windows, in order of their first token.

    A long sentence is read in overlapping windows, so an entity may be found twice. Each token lies
    in the core (the part without the margins) of just one window. An entity is kept if its anchor
    is in its own window's core, unless an entity from the window before covers that anchor.
    """
    window = entities.row
    is_in_core = (windows.core_start[window] <= anchors) & (anchors < windows.core_end[window])
    # For each window, this is the last token that the entities of the window before it cover.
    covered_until = np.full(len(windows.start) + 1, -1)
    np.maximum.at(covered_until, window[is_in_core] + 1, entities.last[is_in_core])
    kept = (is_in_core & (anchors > covered_until[window])).nonzero()[0]
    order = entities.first[kept].argsort(kind="stable")
    return entities.select(kept[order])
