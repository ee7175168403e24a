"""One encoder learns from several corpora at once."""

import numpy as np
import pytest
from support import SAMPLES, TINY

import ner_app
from ner_app import LabelledSentence
from ner_app.errors import DataError, SettingsError, TrainingError
from ner_app.settings import LabellingSettings
from ner_app.training.checkpoint import Checkpoint
from ner_app.training.mixture import UNKNOWN, MixedSet, Mixture

SENTENCES = [
    LabelledSentence(["Ada", "sang"], {"case": ["upper", None], "length": "short"}),
    LabelledSentence(["the", "Oslo", "choir", "sang"], {"case": ["lower", "upper", None, "lower"]}),
    LabelledSentence(["it", "rained", "all", "day", "long"], {"length": "long"}),
]


def test_an_epoch_gives_each_head_every_label_at_its_own_word_or_sentence():
    settings = LabellingSettings(vectors="none", case_noise=0, word_dropout=0)
    mixture = Mixture(settings)
    mixture.add(SENTENCES[:1], repeats=3)
    mixture.add(SENTENCES[1:])
    batches = MixedSet(mixture, settings).batches(2)
    shapes = []
    lengths = []
    for step in range(batches.steps_an_epoch):
        for shard in range(2):
            batch = batches(step, shard, 2)
            is_known = batch["labels_0"] != UNKNOWN
            words = batch["tokens"].ravel()[batch["rows_0"][is_known]]
            shapes += zip(batch["labels_0"][is_known], batch["shape_ids"][words], strict=True)
            is_known = batch["labels_1"] != UNKNOWN
            sizes = (batch["tokens"] >= 0).sum(axis=1)[batch["rows_1"][is_known]]
            lengths += zip(batch["labels_1"][is_known], sizes, strict=True)
    # Labels are numbered as they are met. Shape 5 is a capitalised word, and 4 a small one.
    assert sorted(shapes) == [(0, 5)] * 4 + [(1, 4)] * 2
    assert sorted(lengths) == [(0, 2)] * 3 + [(1, 5)]


def test_beside_a_script_without_spaces_no_other_gets_pair_vectors():
    settings = LabellingSettings(vectors="none", pair_units=4)
    mixture = Mixture(settings)
    mixture.add(SENTENCES)
    assert mixture.uses_pairs().tolist() == [True, True, True]

    mixture.add([LabelledSentence(["Ada", "在", "北", "京", "唱", "歌"], {"length": "long"})])
    batch = MixedSet(mixture, settings).batches(4)(0)
    lengths = (batch["tokens"] >= 0).sum(axis=1)
    assert dict(zip(lengths, batch["uses_pairs"].ravel(), strict=True)) == {2: 0, 4: 0, 5: 0, 6: 1}


@pytest.mark.slow
def test_pretraining_lowers_the_loss_resumes_and_keeps_only_boundary_heads(tmp_path, monkeypatch):
    corpora = [
        ("ner", SAMPLES / "ner/dev.conll"),
        ("sentiment", SAMPLES / "sentiment/dev.csv"),
        (None, SENTENCES, 2),
    ]
    options = {"out": tmp_path / "encoder", "resume": True}
    write = Checkpoint.write
    losses = []

    def write_and_stop_once(checkpoint, path):
        write(checkpoint, path)
        losses.append(checkpoint.progress.history[-1]["loss"])
        if len(losses) == 1:
            raise TrainingError("stopped")

    monkeypatch.setattr(Checkpoint, "write", write_and_stop_once)
    with pytest.raises(TrainingError, match="stopped"):
        ner_app.pretrain(corpora, epochs=2, batch_size=32, learning_rate=0.03, **TINY, **options)
    with pytest.raises(TrainingError, match="other data"):
        ner_app.pretrain(corpora[:2], **options)
    encoder = ner_app.pretrain(corpora, **options)
    assert len(losses) == 2 and losses[1] < 0.8 * losses[0]
    layers = {name.split("/")[0] for name in encoder.weights}
    recurrent = {"forward_0", "backward_0", "forward_1", "backward_1"}
    boundaries = {"boundaries_0", "boundaries_1"}
    assert layers == {"words", "shapes", "characters", "projection", *recurrent, *boundaries}
    np.testing.assert_equal(ner_app.load_encoder(tmp_path / "encoder").weights, encoder.weights)


@pytest.mark.parametrize(
    ("corpora", "error", "message"),
    [
        ([], DataError, "nothing to pretrain on"),
        (("ner", "names.conll"), SettingsError, "is no corpus"),
        ([("lm", "text.txt")], SettingsError, "pretrain is for"),
        ([(None, SENTENCES, 0)], SettingsError, "cannot be read 0 times"),
        ([(None, SENTENCES[:1])], DataError, "under two labels"),
        ([(None, [("Ada sang", {"length": "short"})])], DataError, "list of its words"),
        ([(None, [(["Ada", "sang"], {"case": ["upper"]})])], DataError, "for each word"),
        ([(None, [*SENTENCES, (["Ada"], {"length": ["short"]})])], DataError, "one class"),
    ],
)
def test_corpora_that_cannot_be_learned_are_refused(corpora, error, message):
    with pytest.raises(error, match=message):
        ner_app.pretrain(corpora)
