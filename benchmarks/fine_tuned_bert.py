"""BERT, fine-tuned on a few labelled sentences. It is the peer of `encoder.py`.

This is the usual recipe: a linear layer tags each word's first subword, and AdamW trains every
weight at a rate that warms up and then falls to zero. A hundred sentences give few steps, so the
batches are smaller and the epochs more than is usual for a whole corpus.
"""

import random
import sys

import torch
import transformers
from seqeval.metrics import f1_score

from ner_app.formats.conll_writing import token_tags

transformers.logging.set_verbosity_error()
torch.set_num_threads(1)

NAME = "google-bert/bert-base-cased"
EPOCHS = 12
BATCH_SIZE = 4
LEARNING_RATE = 1e-4
WARM_UP_SHARE = 0.1
NO_TAG = -100  # The loss of `transformers` skips the subwords that have this target.


class FineTunedBert:
    def __init__(self, examples, seed):
        """Train on the examples, which must have their tokens."""
        torch.manual_seed(seed)
        self.tags = sorted({tag for example in examples for tag in iob2_tags(example)})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
        self.network = transformers.AutoModelForTokenClassification.from_pretrained(
            NAME, num_labels=len(self.tags), dtype=torch.float32
        )
        self._train(examples, random.Random(seed))

    @torch.inference_mode()
    def f1(self, examples):
        """Return the F1 of exact entities, in points."""
        self.network.eval()
        expected, predicted = [], []
        for batch in in_batches(sorted(examples, key=lambda example: len(example.text))):
            inputs, first_subwords = self._encode(batch)
            best_tags = self.network(**inputs).logits.argmax(-1)
            for example, row, columns in zip(batch, best_tags, first_subwords, strict=True):
                expected.append(iob2_tags(example))
                predicted.append([self.tags[tag] for tag in row[columns]])
        return 100 * f1_score(expected, predicted)

    def _train(self, examples, noise):
        steps = EPOCHS * len(in_batches(examples))
        optimiser = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(
            optimiser, round(WARM_UP_SHARE * steps), steps
        )
        self.network.train()
        for epoch in range(1, EPOCHS + 1):
            losses = []
            for batch in shuffled_batches(examples, noise):
                loss = self._loss(batch)
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
                losses.append(loss.item())
            print(f"Epoch {epoch}: loss {sum(losses) / len(losses):.4f}", file=sys.stderr)

    def _loss(self, batch):
        inputs, first_subwords = self._encode(batch)
        targets = torch.full_like(inputs["input_ids"], NO_TAG)
        for example, row, columns in zip(batch, targets, first_subwords, strict=True):
            row[columns] = torch.tensor([self.tags.index(tag) for tag in iob2_tags(example)])
        return self.network(**inputs, labels=targets).loss

    def _encode(self, batch):
        """Return the network's inputs, and for each sentence the column of each of its words."""
        # BERT's tokenizer drops a word of invisible characters, which would then have no column.
        sentences = [
            [word if self.tokenizer.tokenize(word) else "[UNK]" for word in words]
            for words in (example.record()["tokens"] for example in batch)
        ]
        inputs = self.tokenizer(
            sentences, is_split_into_words=True, padding=True, return_tensors="pt"
        )
        first_subwords = [
            [inputs.word_to_tokens(row, word).start for word in range(len(words))]
            for row, words in enumerate(sentences)
        ]
        return inputs, first_subwords


def iob2_tags(example):
    _, tags = token_tags(example.text, example.tokens, example.spans, "iob2")
    return tags


def shuffled_batches(examples, noise):
    """Batch sentences of roughly like length, so that little time goes to padding."""
    by_length = sorted(examples, key=lambda example: len(example.text) * noise.uniform(0.85, 1.15))
    batches = in_batches(by_length)
    noise.shuffle(batches)
    return batches


def in_batches(examples):
    return [examples[first : first + BATCH_SIZE] for first in range(0, len(examples), BATCH_SIZE)]
