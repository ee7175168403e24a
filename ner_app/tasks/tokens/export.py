"""The token tagger's SavedModel, and how to read its other exports."""

import tensorflow as tf

from ner_app.encoder import graph_text
from ner_app.exporting.signatures import EncoderSignatures, Row, padded_spans, spans_agree
from ner_app.runtime.keras_network import Tensors
from ner_app.tasks.tokens.tagger import TokenDocument


class TokenSignatures(EncoderSignatures):
    """The SavedModel's signature, which gives a labelled span for each token of each text."""

    row = "one sentence. Where this model's training data has other habits, follow those"
    output = """\
`scores`, float32 `[batch, time, labels]`, in the order of `labels`. Ignore padded steps. A token's
calibrated probabilities are `softmax(scores / temperature)`."""

    def serve(self, text: tf.Tensor) -> Tensors:
        model = self.model
        tokens = graph_text.split(model.lexicon.tokenizer, text)

        def likeliest(scores: tf.Tensor) -> list[tf.Tensor]:
            probabilities = tf.nn.softmax(scores / model.calibration.temperature)
            best = tf.argmax(probabilities, axis=1, output_type=tf.int32)
            return [best, tf.reduce_max(probabilities, axis=1)]

        label_ids, scores = self.by_token(tokens, likeliest)
        labels = tf.gather(model.labels, label_ids)
        # Each span is one token, so its first and its last token are the same.
        token_indices = tf.range(tf.size(label_ids))
        return padded_spans(tokens, token_indices, token_indices, labels, scores)

    def agrees(self, outputs: Row, result: TokenDocument) -> bool:
        return spans_agree(outputs, result.to_record()["tags"])
