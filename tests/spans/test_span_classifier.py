"""The span classifier: its arithmetic, its inputs, training, reports and exports."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, awkward_text, random_model

import ner_app
from ner_app.errors import DataError
from ner_app.runtime.predictor import runnable
from ner_app.tasks.spans import SpanSettings
from ner_app.tasks.spans.training import SpanTrainingData

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")

TEXT = "Teddy Roosevelt visited Oslo. The film is good. The film of Oslo is BAD."
TRAIN = SAMPLES / "spans/train.jsonl"
TEST = SAMPLES / "spans/test.jsonl"


@pytest.fixture(scope="module")
def judge():
    return runnable(random_model("spans"))


@pytest.fixture(scope="module")
def trained():
    return ner_app.train("spans", TRAIN, epochs=5)


def rows(document):
    return np.array([list(span.probabilities.values()) for span in document.spans])


def reference(judge, text, start, end):
    """The softmax of the mean of logits is the normalised geometric mean of the softmaxes."""
    tokens = judge.tokenizer.split([text])
    overlaps = (tokens.starts < end) & (start < tokens.ends)
    if not overlaps.any():
        return np.zeros(len(judge.labels))
    mean = np.exp(np.log(judge.probabilities([text])[0][overlaps]).mean(axis=0))
    return mean / mean.sum()


@given(st.lists(awkward_text.filter(len), min_size=1, max_size=3), st.data())
def test_a_span_gets_the_mean_of_the_tokens_that_it_overlaps(judge, texts, data):
    offsets = []
    for text in texts:
        edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True)
        offsets.append(data.draw(st.lists(edges.map(sorted), max_size=3)))
    expected = [
        reference(judge, text, *span)
        for text, spans in zip(texts, offsets, strict=True)
        for span in spans
    ]
    found = judge.span_probabilities(texts, offsets)
    np.testing.assert_allclose(found, np.reshape(expected, (-1, 3)), atol=1e-4)


def test_only_sentences_with_spans_are_run(judge, monkeypatch):
    read = []
    scorer = judge.window_scorer
    monkeypatch.setattr(
        judge, "window_scorer", lambda words, cuts: read.extend(words) or scorer(words, cuts)
    )
    list(judge.pipe([("Nothing here.", []), (TEXT, [(34, 38)])]))
    assert read == ["The", "film", "is", "good", "."]


def test_every_form_of_input_gives_the_same_spans_in_the_given_order(judge):
    spans = [(24, 28), (0, 15), (6, 23)]
    expected = judge(TEXT, spans=spans)
    assert [span.text for span in expected.spans] == ["Oslo", TEXT[:15], "Roosevelt visited"]
    document = SimpleNamespace(text=TEXT, entities=expected.spans)
    forms = [(TEXT, np.array(spans)), expected.to_record(), expected, document]
    for found in judge.pipe(iter(forms)):
        np.testing.assert_allclose(rows(found), rows(expected), atol=1e-5)
    assert list(expected.to_frame()) == ["start", "end", "label", "text", "score"]
    assert "Oslo" in expected._repr_html_()


def test_a_blank_span_and_an_unreadable_text_get_no_label(judge):
    assert judge(TEXT, [(5, 6)]).spans[0].label is None
    russian = judge("Сегодня в городе очень хорошая погода", [(10, 16)])
    assert russian.spans[0].label is None
    assert russian.warnings


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        (None, "no list of spans"),
        ((5, 9), "5 among its spans"),
        (["Oslo"], "'Oslo' among its spans"),
        ([(1.5, 4)], "among its spans"),
        ([(5, 500)], "5 to 500 is no span"),
        ([(-1, 4)], "-1 to 4 is no span"),
        ([(4, 4)], "4 to 4 is no span"),
    ],
)
def test_wrong_spans_are_refused(judge, spans, message):
    with pytest.raises(DataError, match=message):
        judge(TEXT, spans)


def test_a_text_without_spans_is_refused(judge):
    with pytest.raises(DataError, match=r"Text 0 comes with no list of spans.*--sentiment"):
        list(judge.pipe([TEXT]))


def test_pickles_and_int8_give_the_same_answers(judge):
    text, spans = judge.as_input(TEXT)
    expected = rows(judge(text, spans))
    np.testing.assert_array_equal(rows(pickle.loads(pickle.dumps(judge))(text, spans)), expected)
    quantised = runnable(judge.model, int8=True)
    np.testing.assert_allclose(rows(quantised(text, spans)), expected, atol=0.05)


def test_the_loss_is_the_cross_entropy_of_each_span_s_mean(judge):
    import tensorflow as tf

    scores = np.random.default_rng(0).normal(size=(2, 5, 3)).astype("f4")
    targets = np.zeros_like(scores)
    # A span ends the first row and another begins the second, whose padding has targets of 1.
    spans = [(0, 0, 1, 2), (0, 2, 5, 0), (1, 0, 2, 0)]
    expected = 0
    for row, first, end, label in spans:
        targets[row, first:end, label] = 1
        mean = scores[row, first:end].mean(axis=0)
        expected += np.logaddexp.reduce(mean) - mean[label]
    targets[1, 2:] = 1
    batch = {"targets": tf.constant(targets), "tokens": tf.constant([[0] * 5, [0, 0, -1, -1, -1]])}
    assert judge.head.loss(None, tf.constant(scores), batch).numpy() == pytest.approx(expected)


def test_spans_that_touch_or_overlap_are_learned_from_copies_of_their_sentence():
    spans = [[0, 5, "a"], [6, 15, "b"], [0, 15, "a"], [24, 38, "b"]]
    data = SpanTrainingData(ner_app.read("spans", [{"text": TEXT, "spans": spans}]), SpanSettings())
    drawn = [
        "".join("-ab"[int(row @ [1, 2])] for row in data.example(index, None).targets)
        for index in range(len(data.sequences))
    ]
    assert sorted(drawn) == ["-b---", "a--bb", "aa---", "bb---"]


def test_one_class_is_refused():
    with pytest.raises(DataError, match="only one class, 'a'"):
        ner_app.train("spans", [{"text": TEXT, "spans": [[0, 5, "a"]]}])


def test_training_tells_two_spans_of_one_sentence_apart(trained, tmp_path):
    assert trained.model.origin.sources["Started from"] == "en-encoder"
    examples = ner_app.read("spans", TEST).examples
    right = [
        gold.label == span.label
        for example in examples
        for gold, span in zip(
            example.spans, trained(example.text, example.spans).spans, strict=True
        )
    ]
    report = ner_app.evaluate(trained, TEST)
    assert report.accuracy == pytest.approx(np.mean(right))
    assert report.accuracy > 0.85
    assert (report.spans, len(report.mistakes)) == (len(right), right.count(False))
    assert {"accuracy", "macro_f1", "labels"} <= report.to_dict().keys()
    assert trained.model.calibration.temperature != 1
    report.save(tmp_path / "report.html")
    assert f"{len(right)} spans" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_audit_finds_a_swapped_class(trained):
    text = "The soup was excellent, but the staff was awful."
    records = [{"text": text, "spans": [[4, 8, "negative"], [32, 37, "negative"]]}]
    records.append({"text": "The view is great.", "spans": [[4, 8, "positive"]]})
    assert [issue.suggested for issue in ner_app.audit(trained, records)] == [[(4, 8, "positive")]]


@pytest.mark.slow
def test_fine_tuning_keeps_the_classes_that_the_data_lacks(trained):
    tuned = ner_app.train("spans", TEST, from_model=trained, label_map="neutral=O", epochs=1)
    assert tuned.labels == trained.labels
    assert ner_app.evaluate(tuned, TRAIN).labels["neutral"].recall > 0.5


@pytest.mark.slow
def test_a_sweep_scores_and_times_its_models(tmp_path):
    from support import TINY

    ner_app.sweep("spans", TEST, out=tmp_path, vary={"layers": [1]}, seeds=1, epochs=1, **TINY)
    assert list(tmp_path.rglob("manifest.json"))


@pytest.mark.slow
def test_the_exports_agree_with_the_model(judge, tmp_path):
    import tensorflow as tf

    # Each export is compared with the Keras network before it is kept.
    for format in ("onnx", "keras"):
        assert ner_app.export(judge, out=tmp_path / format, format=format).is_file()
    path = ner_app.export(judge, out=tmp_path / "saved", format="savedmodel")
    saved = tf.saved_model.load(str(path))
    outputs = saved.signatures["serving_default"](
        text=tf.constant(["👩 good film", TEXT]),
        start=tf.constant([[7, 0, 7], [24, 0, 5]]),
        end=tf.constant([[11, 0, 20], [38, 3, 6]]),
    )
    first = judge("👩 good film", [(7, 11)])
    second = judge(TEXT, [(24, 38), (0, 3)])
    np.testing.assert_allclose(outputs["probabilities"][0, :1], rows(first), atol=1e-4)
    np.testing.assert_allclose(outputs["probabilities"][1, :2], rows(second), atol=1e-4)
    # Padding, a span past the end of its text and a blank span get no label.
    assert (outputs["label"].numpy() == b"").tolist() == [[0, 1, 1], [0, 0, 1]]
