"""From examples to batches."""

from dataclasses import replace

import numpy as np
import pytest
from support import random_model

from ner_app.errors import NerAppWarning
from ner_app.formats.corpus import Corpus
from ner_app.runtime.predictor import runnable
from ner_app.tasks.classification.data import LabelledText
from ner_app.tasks.config import make_settings
from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.sentences import fit_tokenizer, to_sentences
from ner_app.tasks.ner.tags import tag_names
from ner_app.tasks.ner.training import TaggingData
from ner_app.text.spans import Span, join_tokens
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.batches import Batches
from ner_app.training.data_sources import split_dev
from ner_app.training.training_set import GoldSet


def numbered_batches(counts, size, seed=0):
    def assemble(rows, noise):
        return {"tokens": rows, "targets": noise.random(len(rows)), "count": len(rows)}

    return Batches(counts, counts, assemble, size, seed)


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_an_epoch_holds_every_sequence_once_and_no_empty_batch(size):
    batches = numbered_batches(np.array([1] * 30 + [500] * 3), size)
    rows = [batches(step)["tokens"] for step in range(batches.steps_an_epoch)]
    assert sorted(np.concatenate(rows)) == list(range(33))
    assert min(map(len, rows)) > 0


def test_a_batch_is_fixed_by_seed_step_and_shard():
    counts = np.arange(1, 60)
    whole = numbered_batches(counts, 8)(21)
    other = numbered_batches(counts, 8)
    other(3)
    for shard in range(2):
        part = other(21, shard, 2)
        assert part["targets"].tolist() == whole["targets"][shard::2].tolist()
        assert part["count"] == whole["count"]
    assert numbered_batches(counts, 8, seed=1)(21)["tokens"].tolist() != whole["tokens"].tolist()


def test_dev_keeps_documents_and_duplicates_apart_and_spares_rare_classes():
    examples = [LabelledText(f"text {n}", "common", f"doc {n // 3}") for n in range(300)]
    examples += [LabelledText(f"TEXT  {n}", "common") for n in range(0, 300, 2)]
    examples += [LabelledText("alone", "rare")]
    for seed in range(20):
        train, dev, whole = split_dev(examples, seed)
        assert whole and 45 <= len(dev) < 52 and len(train) + len(dev) == len(examples)
        assert not {e.text.split()[-1] for e in train} & {e.text.split()[-1] for e in dev}
        assert {e.document for e in train} & {e.document for e in dev} == {None}
        assert train[-1].label == "rare"


def test_one_document_is_divided_and_says_so():
    _, dev, whole = split_dev([LabelledText(str(n), "ab"[n % 2], "one") for n in range(50)], 0)
    assert (len(dev), whole) == (5, False)


def test_sentences_never_cut_an_entity_and_report_unreachable_ones():
    text = "See Yahoo! Japan now. Then order#48213 came."
    example = TaggedText(text, [Span(4, 16, "ORG"), Span(33, 38, "ID")])
    with pytest.warns(NerAppWarning, match="inside a token"):
        first, second = to_sentences([example], Tokenizer.build())
    assert first == (["See", "Yahoo", "!", "Japan", "now", "."], [(1, 4, "ORG")])
    assert second.mentions == [(1, 2, None)]
    assert list(to_sentences([example], Tokenizer.build("#")))[1].mentions == [(3, 4, "ID")]


def tokenised(tokens, spans=()):
    text, offsets = join_tokens(tokens)
    return TaggedText(text, list(spans), offsets)


def test_a_very_long_sentence_is_divided_whole():
    parts = list(to_sentences([tokenised(["a"] * 600, [Span(508, 515, "X")])], Tokenizer.build()))
    assert [len(part.words) for part in parts] == [258, 256, 86]
    assert parts[0].mentions == [(254, 258, "X")]


def test_the_tokenizer_follows_a_tokenised_corpus():
    def count(corpus, text):
        return len(
            fit_tokenizer([tokenised(corpus.split())] * 30, make_settings("ner", {})).tokens(text)
        )

    assert count("a well-known man - yes", "far-off") == 1
    assert count("a well - known man", "far-off") == 3
    assert count("1 9 6 3 年", "1963年") == 5


def test_swapped_names_keep_their_tags():
    examples = [
        tokenised(["Ann", "Lee", "left"], [Span(0, 7, "PER")]),
        tokenised(["hi", "Bob"], [Span(3, 6, "PER")]),
    ] * 2
    quiet = {"vectors": "none", "name_swap": 0.5, "case_noise": 0, "word_dropout": 0}
    settings = make_settings("ner", quiet)
    training_set = GoldSet(TaggingData(Corpus(examples, "data"), settings), [], settings)
    batch = training_set.assemble(np.zeros(30, int), np.random.default_rng(0))
    words = np.array(["", *training_set.lexicon.words])[batch["word_ids"]]
    tags = np.array(tag_names(["PER"]))[batch["targets"].argmax(axis=2)]
    rows = {
        " ".join([*words[t[t >= 0]], *g[t >= 0]])
        for t, g in zip(batch["tokens"], tags, strict=True)
    }
    assert rows == {"ann lee left B-PER E-PER O", "bob left S-PER O"}


def test_a_timid_tagger_is_made_readier_and_a_right_one_is_left_alone():
    right = random_model("ner")
    words = ["Teddy", "visited", "Oslo", "the", "film", "good", "BAD", "I", "王"]
    texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (200, 5))]
    bias = right.weights["head/bias"] + 3 * np.eye(13, dtype="f4")[0]
    right, timid = (
        replace(
            right, weights={**right.weights, "head/bias": bias + more * np.eye(13, dtype="f4")[0]}
        )
        for more in (0, 1)
    )
    dev = [
        TaggedText(found.text, [Span(e.start, e.end, e.label) for e in found.entities])
        for found in runnable(right).pipe(texts)
    ]
    task = TaggingData(Corpus(dev, "dev"), right.settings)
    for model in right, timid:
        completed = task.complete(model, runnable, dev)
        np.testing.assert_allclose(completed.weights["head/bias"], bias, atol=1e-6)
