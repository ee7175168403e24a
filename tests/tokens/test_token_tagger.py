import json
import re

import numpy as np
import pytest
from sklearn import metrics
from support import SAMPLES, loaded, run, slow

import ner_app
from ner_app.api.loading import read
from ner_app.errors import NerAppError
from ner_app.runtime.sessions import session

TRAIN, TEST = SAMPLES / "tokens/train.conllu", SAMPLES / "tokens/test.conllu"
SMALL = {"layers": 1, "units": 16, "input_units": 32, "character_units": 16, "vectors": "none"}
TEXTS = ["", "Teddy Roosevelt didn't visit 王。 Oslo!", " \n", "the film of a good Oslo " * 70]

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("tokens") / "model"
    ner_app.train("tokens", TRAIN, dev=TRAIN, out=out, epochs=15, learning_rate=0.02, **SMALL)
    return out


@pytest.fixture(scope="module")
def random(tmp_path_factory):
    return loaded("tokens", tmp_path_factory.mktemp("random") / "model")


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)


def test_every_token_gets_the_keras_networks_label_and_probability(random):
    text = "Teddy didn't visit Oslo"
    shares = softmax(np.asarray(random.keras_model(random.encode([text])))[0] / 1.5)
    tags = random(text).tags
    assert [t.text for t in tags] == ["Teddy", "did", "n't", "visit", "Oslo"]
    assert [t.label for t in tags] == [random.labels[n] for n in shares.argmax(axis=1)]
    np.testing.assert_allclose([t.score for t in tags], shares.max(axis=1), atol=1e-4)
    for document in random.pipe(TEXTS):
        assert [(t.start, t.end) for t in document.tags] == random.tokenizer.tokens(document.text)
        assert all(document.text[t.start : t.end] == t.text for t in document.tags)
    assert random(["New York", "is"]).to_record()["tokens"] == ["New York", "is"]
    assert random(text, 0.6).tags == [t for t in tags if t.score >= 0.6]
    assert random(text, types="per").tags == [t for t in tags if t.label == "PER"]


@pytest.mark.slow
def test_the_saved_model_agrees_with_python(random, tmp_path):
    import tensorflow as tf

    exported = tf.saved_model.load(str(ner_app.export(random, tmp_path / "saved")))
    found = exported.signatures["serving_default"](text=tf.constant(TEXTS))
    for row, document in enumerate(random.pipe(TEXTS)):
        own = {k: v[row].numpy()[: found["count"][row]] for k, v in found.items() if k != "count"}
        spans = zip(own["start"], own["end"], map(bytes.decode, own["label"]), strict=True)
        assert list(spans) == [(t.start, t.end, t.label) for t in document.tags]
        np.testing.assert_allclose(own["score"], [t.score for t in document.tags], atol=1e-4)
    assert exported.signatures["serving_default"](text=tf.constant([""]))["count"] == 0


@pytest.mark.parametrize("format", ["onnx", slow("keras")])
def test_the_other_exports_agree_with_python(format, random, tmp_path):
    import keras

    path, text = ner_app.export(random, tmp_path, format=format), "Teddy visited Oslo"
    inputs = random.encode([text])
    found = (
        session(str(path)).run(None, inputs)[0]
        if format == "onnx"
        else keras.models.load_model(path)(inputs)
    )
    lists = json.loads(path.with_name(f"{path.name}.vocabulary.json").read_text("utf-8"))
    shares, tags = softmax(np.asarray(found)[0] / lists["temperature"]), random(text).tags
    assert [lists["labels"][n] for n in shares.argmax(axis=1)] == [t.label for t in tags]
    np.testing.assert_allclose(shares.max(axis=1), [t.score for t in tags], atol=1e-4)


def test_it_learns_and_is_scored_as_scikit_learn_does(folder, tmp_path):
    tagger, examples = ner_app.load(folder), read("tokens", TEST).examples
    gold = [tag for example in examples for tag in example.tags]
    found = [tag.label for example in examples for tag in tagger(example.words).tags]
    report = ner_app.evaluate(tagger, TEST)
    assert report.accuracy == pytest.approx(metrics.accuracy_score(gold, found))
    assert report.macro_f1 == pytest.approx(metrics.f1_score(gold, found, average="macro"))
    assert report.accuracy > 0.6
    assert len(report.mistakes) == np.not_equal(gold, found).sum()
    assert report.raw_text == {"texts": 20, "token_f1": 1, "f1": pytest.approx(report.accuracy)}
    assert [t.text for t in tagger("a top-floor flat").tags] == ["a", "top", "-", "floor", "flat"]
    json.dumps(report.to_dict())
    report.save(tmp_path / "report.html")


def test_a_wrong_label_is_found_and_a_strange_text_suggested(folder, tmp_path):
    spoilt = tmp_path / "spoilt.conllu"
    spoilt.write_text(TRAIN.read_text("utf-8").replace("the\t_\tDET", "the\t_\tVERB", 1), "utf-8")
    doubt = ner_app.audit(folder, spoilt)[0].to_record()
    assert [(s["text"], s["label"]) for s in doubt["given"] + doubt["suggested"]] == [
        ("the", "VERB"),
        ("the", "DET"),
    ]
    (best,) = ner_app.suggest(folder, ["The park is full.", "zxq qqv kkz jjx"], count=1)
    assert best.text == "zxq qqv kkz jjx"
    assert len(best.to_task()["predictions"][0]["result"]) == 4


@pytest.mark.slow
def test_fine_tuning_keeps_the_labels_and_adds_new_ones(folder):
    data = [{"tokens": ["She", "saw", "the", "cat"], "tags": ["PRON", "VERB", "DET", "PET"]}]
    old = ner_app.load(folder)
    new = ner_app.train("tokens", data * 8, from_model=folder, epochs=30, learning_rate=0.01)
    assert set(new.labels) == {*old.labels, "PET"}
    assert [tag.label for tag in new("She saw the cat.").tags] == [*data[0]["tags"], "PUNCT"]


@pytest.mark.slow
def test_a_student_learns_from_its_teacher(folder, tmp_path):
    texts = [example.written.text for example in read("tokens", TRAIN).examples]
    options = {"epochs": 15, "learning_rate": 0.02, "cache": tmp_path, **SMALL}
    student = ner_app.distill("tokens", texts, teacher=folder, dev=TEST, **options)
    assert student.scores["teacher_accuracy"] == pytest.approx(
        ner_app.evaluate(folder, TEST).accuracy
    )
    assert student.scores["accuracy"] > 0.55


def test_int8_gives_nearly_the_same_labels(folder):
    full, small = (ner_app.evaluate(ner_app.load(folder, int8=i), TEST) for i in (False, True))
    assert small.accuracy == pytest.approx(full.accuracy, abs=0.03)
    assert small.calibration_error != full.calibration_error


def test_conllu_comes_back_with_its_other_columns(folder, capsys):
    run("tag", "--model", folder, "--input", TEST, "--format", "conllu")
    texts = capsys.readouterr().out, TEST.read_text("utf-8")
    found, given = ([line.split("\t") for line in text.splitlines()] for text in texts)
    assert [row[:3] + row[4:] for row in found] == [row[:3] + row[4:] for row in given]
    right = [a[3] == b[3] for a, b in zip(found, given, strict=True) if len(a) > 1]
    assert np.mean(right) == pytest.approx(ner_app.evaluate(folder, TEST).accuracy)


@pytest.mark.parametrize("asked", ["redact", "tag --rules personal", "tag --counts"])
def test_what_is_for_entities_is_refused(asked, folder, capsys):
    run(*asked.split(), "--model", folder, "Ada ran.", status=1)
    assert re.search("for ner only|needs a tagger", capsys.readouterr().err)


def test_the_command_writes_records(folder, capsys):
    run("tag", "--model", folder, "--format", "jsonl", "We don't.")
    record = json.loads(capsys.readouterr().out)
    assert list(record) == ["text", "tags"]
    assert [list(tag) for tag in record["tags"]] == [["start", "end", "label", "text", "score"]] * 4
    with pytest.raises(NerAppError, match="--context"):
        ner_app.load(folder).pipe([], context=True)
