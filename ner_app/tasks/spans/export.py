"""The span classifier's SavedModel, and how to read its other exports."""

from collections.abc import Sequence

import tensorflow as tf

from ner_app.encoder import graph_text
from ner_app.encoder.graph_text import GraphTokens
from ner_app.exporting.signatures import EncoderSignatures, Row, are_close
from ner_app.runtime.keras_network import Tensors
from ner_app.tasks.spans.classifier import SpanDocument, TextWithSpans


class SpanSignatures(EncoderSignatures):
    """Takes texts and their spans, and gives each span its `label`, `score` and `probabilities`."""

    row = "one sentence"
    output = """\
`scores`, float32 `[batch, time, labels]`, in the order of `labels`. Take the mean of the scores of
the tokens that a span overlaps. Its calibrated probabilities are `softmax(mean / temperature)`."""
    other_inputs = (
        tf.TensorSpec([None, None], tf.int32, "start"),
        tf.TensorSpec([None, None], tf.int32, "end"),
    )

    def serve(self, text: tf.Tensor, *offsets: tf.Tensor) -> Tensors:
        """Classify the spans from `start` to `end`, which are each `[batch, most spans]`.

        An empty span, such as the padding from 0 to 0, gets the label "" and the score 0.
        """
        model = self.model
        tokens = graph_text.split(model.lexicon.tokenizer, text)
        first, end = _token_ranges(tokens, text, *offsets)

        # A span's sum is the difference of two running sums, however long it is.
        (token_scores,) = self.by_token(tokens, lambda scores: [scores])
        running_sums = tf.pad(tf.cumsum(tf.cast(token_scores, tf.float64)), [[1, 0], [0, 0]])
        sums = tf.cast(tf.gather(running_sums, end) - tf.gather(running_sums, first), tf.float32)
        means = sums / tf.cast(tf.maximum(end - first, 1), tf.float32)[..., None]

        has_answer = (first < end) & self.is_readable(text)[:, None]
        probabilities = tf.nn.softmax(means / model.calibration.temperature)
        probabilities *= tf.cast(has_answer, tf.float32)[..., None]
        return {
            "label": tf.where(has_answer, tf.gather(model.labels, tf.argmax(means, axis=2)), ""),
            "score": tf.reduce_max(probabilities, axis=2),
            "probabilities": probabilities,
        }

    def as_tensors(self, inputs: Sequence[TextWithSpans]) -> Tensors:
        tensors = {"text": tf.constant([text for text, _ in inputs])}
        for edge, name in enumerate(["start", "end"]):
            rows = [[span[edge] for span in spans] for _, spans in inputs]
            tensors[name] = tf.ragged.constant(rows, tf.int32).to_tensor()
        return tensors

    def agrees(self, outputs: Row, result: SpanDocument) -> bool:
        for index, span in enumerate(result.spans):
            if span.label is None and result.warnings:
                continue  # Python also declines a text in another language of the same script.
            is_close = are_close(outputs["probabilities"][index], [*span.probabilities.values()])
            if not is_close or outputs["label"][index] != (span.label or "").encode():
                return False
        return True


def _token_ranges(
    tokens: GraphTokens, text: tf.Tensor, start: tf.Tensor, end: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the index of each span's first token, and the index after its last one."""
    # The texts lie end to end, so a span that left its own would take tokens from another.
    lengths = tf.strings.length(text, unit="UTF8_CHAR")[:, None]
    is_span = (start >= 0) & (start < end) & (end <= lengths)
    origins = tokens.origins[:-1, None]

    def search(token_edges: tf.Tensor, offsets: tf.Tensor, side: str) -> tf.Tensor:
        indices = tf.searchsorted(token_edges, tf.reshape(origins + offsets, [-1]), side)
        return tf.where(is_span, tf.reshape(indices, tf.shape(offsets)), 0)

    return search(tokens.ends, start, "right"), search(tokens.starts, end, "left")
