"""The language model in TensorFlow: its network, its sampled-softmax loss, and its SavedModel."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from ner_app.exporting.signatures import Row, Signature
from ner_app.generation.decoder import TOKENS, DecoderLayers, decoder_layers, sample
from ner_app.generation.export import GeneratorSignatures
from ner_app.generation.symbols import END, source_symbols
from ner_app.layers.gradients import custom_gradient
from ner_app.runtime.keras_network import Network, NetworkRuntime, Objective, Tensors
from ner_app.tasks.lm.language_model import DEFAULT_LENGTHS, TextScore

# A SavedModel scores this many tokens of each text at once, which bounds its memory.
_STEPS_AT_ONCE = 32
# This is added to a probability before its logarithm is taken, so that a probability of 0 gives a
# finite loss. It is close to the smallest normal float32, which is about 1.2e-38.
_LOG_EPSILON = 1e-37
# These values turn off top-k and nucleus (top-p) filtering, so that no symbol is filtered out.
_NO_TOP_K = 0
_NO_TOP_P = 1.0
_LARGEST_INT32 = 2**31 - 1


class LanguageModelNetwork(Network):
    """A decoder alone. It takes tokens and a state, and gives scores and the next state."""

    def functional(self) -> keras.Model:
        layers = DecoderLayers(decoder_layers(self, len(source_symbols(self.model))))
        tokens = keras.Input((None,), dtype="int32", name="tokens")
        first_state = keras.Input((layers.state_width,), name="state")
        outputs, last_state = layers.decode(tokens, first_state)
        return keras.Model(
            {"tokens": tokens, "state": first_state},
            {"scores": layers.scores(outputs), "state": last_state},
            name=self.model.task.name,
        )

    def objective(self, network: keras.Model) -> Objective:
        """Return the sampled-softmax loss, for the batches that `training.BpttBatches` makes."""
        layers = DecoderLayers(network.layers)

        def loss(batch: Tensors, carried: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # `carried` holds each row's last state from the previous training step. A row starts
            # from that state, or from zeros where `continues` is 0.
            first_state = tf.gather(carried, batch["rows"]) * batch["continues"][:, None]
            outputs, last_state = layers.decode(batch["tokens"], first_state, training=True)
            scores = layers.scores(outputs, among=batch["candidates"])
            last_state = tf.cast(last_state, "float32")
            # Each last state is stored at its row's index, for the next training step.
            next_carried = tf.scatter_nd(batch["rows"][:, None], last_state, carried.shape)
            # This is the logQ correction, which `training.draw_candidates` explains.
            corrected_scores = tf.nn.bias_add(scores, batch["log_q_corrections"])
            return cross_entropy(corrected_scores, batch["targets"]), next_carried

        signature = {
            "tokens": TOKENS,
            "targets": TOKENS,
            "rows": tf.TensorSpec([None], tf.int32),
            "candidates": tf.TensorSpec([None], tf.int32),
            "continues": tf.TensorSpec([None], tf.float32),
            "log_q_corrections": tf.TensorSpec([None], tf.float32),
        }
        return Objective(signature, loss, layers.state_width)

    @staticmethod
    def runtime(network: keras.Model) -> "SamplingRuntime":
        return SamplingRuntime(network)


def cross_entropy(scores: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Return −Σ log softmax(scores)[target], for `[batch, time, symbols]` and `[batch, time]`.

    The gradient is written by hand, because TensorFlow's own cross-entropy is slow over thousands
    of words.
    """
    flat_targets = tf.reshape(targets, [-1])
    # Each target gets the pair (row, symbol id), which indexes the flattened scores.
    target_indices = tf.stack([tf.range(tf.size(flat_targets)), flat_targets], axis=1)

    @custom_gradient
    def summed_loss(logits: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        probabilities = tf.nn.softmax(logits)
        target_probabilities = tf.gather_nd(probabilities, target_indices)
        loss = -tf.reduce_sum(tf.math.log(target_probabilities + _LOG_EPSILON))
        ones = tf.ones_like(flat_targets, logits.dtype)

        def gradient(d_loss: tf.Tensor) -> tf.Tensor:
            # The gradient is softmax(logits) − one_hot(target).
            return d_loss * tf.tensor_scatter_nd_sub(probabilities, target_indices, ones)

        return loss, gradient

    return summed_loss(tf.reshape(scores, [-1, tf.shape(scores)[-1]]))


class SamplingRuntime(NetworkRuntime):
    """Holds the compiled functions that `LanguageModel` calls: `read`, `predict` and `sample`."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__(network)
        layers = DecoderLayers(network.layers)
        self.state_width = layers.state_width
        state_spec = tf.TensorSpec([None, layers.state_width])

        @tf.function(input_signature=[TOKENS, TOKENS, state_spec], autograph=False)
        def read(previous: tf.Tensor, following: tf.Tensor, state: tf.Tensor) -> tuple:
            """Return the `[batch, time]` log-probabilities of `following`, and the state."""
            log_probabilities, state = layers.log_probabilities(previous, state)
            return tf.gather(log_probabilities, following, batch_dims=2), state

        @tf.function(input_signature=[TOKENS, state_spec], autograph=False)
        def predict(previous: tf.Tensor, state: tf.Tensor) -> tuple:
            """Return the `[batch, symbols]` log-probabilities after each row, and the state."""
            outputs, state = layers.decode(previous, state)
            return tf.nn.log_softmax(layers.scores(outputs[:, -1])), state

        sample_inputs = [
            tf.TensorSpec([None, None], tf.float32, "scores"),
            tf.TensorSpec([], tf.float32, "temperature"),
            tf.TensorSpec([], tf.int32, "top_k"),
            tf.TensorSpec([], tf.float32, "top_p"),
            tf.TensorSpec([2], tf.int32, "seed"),
        ]
        self.read = read
        self.predict = predict
        self.sample = tf.function(sample, input_signature=sample_inputs, autograph=False)


class LanguageModelSignatures(GeneratorSignatures):
    """Scores texts by default. The signatures `generate` and `sample` continue them."""

    def serve(self, text: tf.Tensor) -> Tensors:
        # `following` holds the tokens to score, padded with -1. `previous` holds the decoder's
        # inputs: the same tokens shifted one step to the right, with END in front.
        following = self._ids_with_ends(text).to_tensor(-1)
        previous = tf.pad(tf.maximum(following, 0), [[0, 0], [1, 0]], constant_values=END)[:, :-1]

        def read(step: tf.Tensor, totals: tf.Tensor, state: tf.Tensor) -> tuple:
            end = step + _STEPS_AT_ONCE
            log_probabilities, state = self.layers.log_probabilities(previous[:, step:end], state)
            targets = following[:, step:end]
            target_log_probabilities = tf.gather(
                log_probabilities, tf.maximum(targets, 0), batch_dims=2
            )
            totals += tf.reduce_sum(tf.where(targets >= 0, target_log_probabilities, 0.0), axis=1)
            return end, totals, state

        initial_values = [tf.zeros(tf.shape(text)), self._zero_state(text)]
        totals, _ = _loop(tf.shape(following)[1], read, initial_values)
        return {"log_probability": totals}

    def other_signatures(self) -> dict[str, Signature]:
        options = [
            tf.TensorSpec([], tf.int32, "length"),
            tf.TensorSpec([], tf.float32, "temperature"),
            tf.TensorSpec([], tf.int32, "top_k"),
            tf.TensorSpec([], tf.float32, "top_p"),
            tf.TensorSpec([], tf.int32, "seed"),
        ]
        return {"generate": Signature(self._generate), "sample": Signature(self._sample, options)}

    def agrees(self, outputs: Row, result: TextScore) -> bool:
        return np.allclose(outputs["log_probability"], result.log_probability, rtol=1e-3)

    def _generate(self, text: tf.Tensor) -> Tensors:
        """Continue each text with the default options, and a new seed at each call."""
        length = DEFAULT_LENGTHS[str(self.model.settings.level)]
        seed = tf.random.uniform([], 0, _LARGEST_INT32, tf.int32)
        return self._sample(
            text, length, temperature=1.0, top_k=_NO_TOP_K, top_p=_NO_TOP_P, seed=seed
        )

    def _sample(
        self,
        text: tf.Tensor,
        length: tf.Tensor,
        temperature: tf.Tensor,
        top_k: tf.Tensor,
        top_p: tf.Tensor,
        seed: tf.Tensor,
    ) -> Tensors:
        """Continue each text by `length` tokens. A row reads its prompt, then its own samples."""
        ragged_prompts = self._ids_with_ends(text)
        prompts = ragged_prompts.to_tensor()
        # A prompt's last line is to be continued, so its END is not fed.
        prompt_lengths = tf.cast(ragged_prompts.row_lengths(), tf.int32) - 1

        def write(
            step: tf.Tensor, previous: tf.Tensor, state: tf.Tensor, generated: tf.Tensor
        ) -> tuple:
            scores, state = self.layers.log_probabilities(previous[:, None], state)
            # Steps are counted from the first draw, so one prompt gets the same text as in Python.
            step_seed = tf.stack([seed, step - tf.reduce_min(prompt_lengths)])
            sampled = sample(scores[:, 0], temperature, top_k, top_p, step_seed)

            is_in_prompt = step < prompt_lengths
            # The index is clamped for steps past the longest prompt, where the token is not used.
            prompt_tokens = prompts[:, tf.minimum(step, tf.shape(prompts)[1] - 1)]
            following = tf.where(is_in_prompt, prompt_tokens, sampled)
            is_generated = ~is_in_prompt & (step < prompt_lengths + length)
            generated += tf.where(is_generated, self.symbols.pieces(previous, following, "\n"), "")
            return step + 1, following, state, generated

        batch_size = tf.size(text)
        initial_values = [
            tf.fill([batch_size], END),
            self._zero_state(text),
            tf.fill([batch_size], ""),
        ]
        _, _, generated = _loop(tf.reduce_max(prompt_lengths) + length, write, initial_values)
        return {"text": generated}

    def _ids_with_ends(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Return the texts' `[batch, tokens]` symbol ids, with END after each line."""
        lines = tf.strings.split(tf.strings.regex_replace(text, "\r\n?", "\n"), "\n")
        ids = self.symbols.number(lines.flat_values).with_row_splits_dtype(tf.int64)
        with_ends = tf.concat([ids, tf.fill([ids.nrows(), 1], END)], axis=1)
        return lines.with_values(with_ends).merge_dims(1, 2)

    def _zero_state(self, text: tf.Tensor) -> tf.Tensor:
        return tf.zeros([tf.size(text), self.layers.state_width])


def _loop(end: tf.Tensor, body: Callable[..., tuple], values: list[tf.Tensor]) -> tuple:
    """Repeat `step, *values = body(step, *values)` from step 0 until `end`, and return the values.

    Each value is `[batch, ...]`, for a batch of any size.
    """
    value_shapes = [tf.TensorShape([None, *value.shape[1:]]) for value in values]
    results = tf.while_loop(
        lambda step, *_: step < end,
        body,
        (tf.constant(0), *values),
        shape_invariants=(tf.TensorShape([]), *value_shapes),
        parallel_iterations=1,
    )
    # The first result is the step counter.
    return results[1:]
