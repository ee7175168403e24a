"""The classifiers' SavedModels, and how to read their other exports."""

import numpy as np
import tensorflow as tf

from ner_app.encoder import graph_text
from ner_app.exporting.signatures import EncoderSignatures, Row, are_close
from ner_app.runtime.keras_network import Tensors
from ner_app.tasks.classification.classifier import Classification, labels_given
from ner_app.text.windows import TEXT_WINDOW

# Rounding may put a probability that is this near its threshold on either side of it.
_THRESHOLD_TOLERANCE = 1e-4


class ClassifierSignatures(EncoderSignatures):
    """Gives each text its `label`, `score` and `probabilities`."""

    row = "one text"
    output = """\
`scores`, float32 `[batch, classes]`, in the order of `labels`. The calibrated probabilities are
`softmax(scores * scale + offset)`. The answer is the class whose probability times its entry in
`class_weights` is highest."""

    def decoding_tables(self) -> dict[str, object]:
        head = self.model.head
        return {
            "scale": head.scale.tolist(),
            "offset": head.offset.tolist(),
            "class_weights": head.calibration.class_weights or [1.0] * head.columns,
        }

    def serve(self, text: tf.Tensor) -> Tensors:
        head = self.model.head
        count = tf.size(text)
        tokens = graph_text.split(self.model.lexicon.tokenizer, text)
        lengths = tf.math.unsorted_segment_sum(tf.ones_like(tokens.text), tokens.text, count)
        windows = graph_text.cut_windows(lengths, TEXT_WINDOW)
        empty_results = [tf.zeros([0], tf.int32), tf.zeros([0, head.columns])]
        window_indices, scores = self.in_batches(
            tokens, windows, lambda *batch: batch, empty_results
        )

        # A text's scores are the mean of its windows', weighted by their lengths.
        text_indices = tf.gather(windows.owner, window_indices)
        window_weights = tf.cast(
            tf.gather(windows.length, window_indices) / tf.gather(lengths, text_indices), tf.float32
        )
        means = tf.math.unsorted_segment_sum(scores * window_weights[:, None], text_indices, count)
        logits = means * head.scale.tolist() + head.offset.tolist()
        return self._outputs(logits, (lengths > 0) & self.is_readable(text))

    def _outputs(self, logits: tf.Tensor, has_answer: tf.Tensor) -> Tensors:
        probabilities = tf.nn.softmax(logits) * tf.cast(has_answer, tf.float32)[:, None]
        best = tf.argmax(logits + self.model.head.log_weights.tolist(), axis=1)
        return {
            "label": tf.where(has_answer, tf.gather(self.model.labels, best), ""),
            "score": tf.gather(probabilities, best, batch_dims=1),
            "probabilities": probabilities,
        }

    def agrees(self, found: Row, result: Classification) -> bool:
        if result.label is None and result.warnings:
            # The Python classifier gives no label in more cases than the SavedModel: a text in
            # another language, or one in which only the names are readable. That is no mismatch.
            return True
        is_close = are_close(found["probabilities"], list(result.probabilities.values()))
        return is_close and found["label"] == (result.label or "").encode()


class MultiLabelSignatures(ClassifierSignatures):
    """Also gives each text its `labels`, padded, and their `count`."""

    output = """\
`scores`, float32 `[batch, classes]`, in the order of `labels`. The calibrated probabilities are
`sigmoid(scores * scale + offset)`. A text has each class whose probability is at least its entry
in `thresholds`."""

    def decoding_tables(self) -> dict[str, object]:
        tables = super().decoding_tables()
        del tables["class_weights"]  # they shaped the loss, and `offset` has undone them
        return {**tables, "thresholds": self.model.head.thresholds}

    def _outputs(self, logits: tf.Tensor, has_answer: tf.Tensor) -> Tensors:
        labels = self.model.labels
        probabilities = tf.sigmoid(logits) * tf.cast(has_answer, tf.float32)[:, None]
        is_chosen = probabilities >= self.model.head.thresholds
        # Sorting by negated logits puts the likeliest first, and infinity puts the unchosen last.
        likeliest_first = tf.argsort(tf.where(is_chosen, -logits, np.inf), stable=True)
        count = tf.reduce_sum(tf.cast(is_chosen, tf.int32), axis=1)
        is_listed = tf.sequence_mask(count, len(labels))
        return {
            "label": tf.where(has_answer, tf.gather(labels, tf.argmax(logits, axis=1)), ""),
            "score": tf.reduce_max(probabilities, axis=1),
            "probabilities": probabilities,
            "count": count,
            "labels": tf.where(is_listed, tf.gather(labels, likeliest_first), ""),
        }

    def agrees(self, found: Row, result: Classification) -> bool:
        if result.label is not None:
            chosen = {label.decode() for label in found["labels"][: found["count"]]}
            thresholds = dict(zip(self.model.labels, self.model.head.thresholds, strict=True))
            # The two may differ only on classes whose probabilities are at their thresholds.
            for label in chosen ^ set(labels_given(result)):
                if abs(result.probabilities[label] - thresholds[label]) >= _THRESHOLD_TOLERANCE:
                    return False
        return super().agrees(found, result)
