import json

import numpy as np
import pytest
from support import SAMPLES, loaded, run, slow

import ner_app
from ner_app.api.loading import read
from ner_app.errors import NerAppError
from ner_app.runtime.sessions import session
from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.nested.tagger import InnerLevel, NestedDecoder
from ner_app.tasks.ner.results import span_of
from ner_app.text.spans import depths, nest

TRAIN, TEST = SAMPLES / "nested/train.conll", SAMPLES / "nested/test.conll"
SMALL = {"layers": 1, "units": 24, "input_units": 32, "vectors": "none"}
QUICK = {
    "epochs": 25,
    "learning_rate": 0.01,
    "dropout": 0,
    "recurrent_dropout": 0,
    "word_dropout": 0.05,
}
LONG = " ".join(np.random.default_rng(0).choice(["Teddy", "of", "Oslo", "film", "BAD", "王"], 900))
TEXTS = ["", "Teddy Roosevelt didn't visit 王。 Oslo!", ".", LONG]
BANK = "The Bank of England kept its rate unchanged ."

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("nested") / "model"
    ner_app.train("ner", TRAIN, dev=TRAIN, out=out, nested=True, layout_noise=0, **SMALL, **QUICK)
    return out


@pytest.fixture(scope="module")
def random(tmp_path_factory):
    return loaded(
        "nested-ner", tmp_path_factory.mktemp("random") / "model", nesting_depth=3, layers=1
    )


def named(document):
    return [(entity.text, entity.label) for entity in document.entities]


@pytest.mark.slow
def test_entities_nest_across_windows_and_the_saved_model_agrees(random, tmp_path):
    import tensorflow as tf

    exported = tf.saved_model.load(str(ner_app.export(random, tmp_path / "saved")))
    found = exported.signatures["serving_default"](text=tf.constant(TEXTS))
    for row, document in enumerate(random.pipe(TEXTS)):
        spans = list(map(span_of, document.entities))
        assert nest(spans) == (spans, [])
        own = {k: v[row].numpy()[: found["count"][row]] for k, v in found.items() if k != "count"}
        assert (
            list(zip(own["start"], own["end"], map(bytes.decode, own["label"]), strict=True))
            == spans
        )
        np.testing.assert_allclose(own["score"], [e.score for e in document.entities], atol=1e-4)
    assert set(depths(spans)) == {0, 1, 2}


@pytest.mark.parametrize("format", ["onnx", slow("keras")])
def test_the_other_exports_hold_all_that_decoding_needs(format, random, tmp_path):
    import keras

    path, text = ner_app.export(random, tmp_path, format=format), LONG[:80]
    inputs = random.encode([text])
    scores = (
        session(str(path)).run(None, inputs)[0]
        if format == "onnx"
        else np.asarray(keras.models.load_model(path)(inputs))
    )
    lists = json.loads(path.with_name(f"{path.name}.vocabulary.json").read_text("utf-8"))

    def moves(table):
        return np.nan_to_num(np.array(table["transitions"], float), nan=-np.inf)

    tags = len(lists["tags"])
    levels = [
        InnerLevel(slice(n * tags, (n + 1) * tags), moves(own), np.array(own["parent_scores"]))
        for n, own in enumerate(lists["inner_levels"], 1)
    ]
    found = NestedDecoder(moves(lists), levels)(scores, np.array([scores.shape[1]]))
    tokens = random.tokenizer.tokens(text)
    spans = [
        (tokens[a][0], tokens[b][1], lists["labels"][n])
        for a, b, n in zip(*found[1:4], strict=True)
    ]
    assert spans == list(map(span_of, random(text).entities))
    assert any(depths(random(text).entities))


def test_it_learns_both_levels(folder):
    for tagger in ner_app.load(folder), ner_app.load(folder, int8=True):
        assert named(tagger(BANK)) == [("Bank of England", "ORG"), ("England", "LOC")]
    both = tagger("Liverpool won the match in extra time .", context=True)
    assert named(both) == [("Liverpool", "ORG"), ("Liverpool", "LOC")]
    assert tagger.settings.nesting_depth == 2
    assert tagger.redactor("PER")("The Ford Foundation paid for the new roof .").text.startswith(
        "The [PER"
    )


def test_the_scores_count_exact_spans(folder, tmp_path):
    tagger, examples = ner_app.load(folder), read("nested-ner", TEST).examples
    gold = {
        (n, span): depth
        for n, e in enumerate(examples)
        for span, depth in zip(e.spans, depths(e.spans), strict=True)
    }
    found = {
        (n, span_of(one)) for n, e in enumerate(examples) for one in tagger(e.as_given).entities
    }
    inner, report = {key for key, depth in gold.items() if depth}, ner_app.evaluate(tagger, TEST)
    assert report.f1 == pytest.approx(2 * len(found & gold.keys()) / (len(found) + len(gold)))
    assert 0 < report.f1 < 1
    assert (report.inner.support, report.outer.support) == (len(inner), len(gold) - len(inner))
    assert report.inner.recall == pytest.approx(len(found & inner) / len(inner))
    assert sum(
        sum(row.values()) for label, row in report.confusion.items() if label != "(none)"
    ) == len(gold)
    assert json.loads(json.dumps(report.to_dict()))["inner"]["support"] == len(inner)
    report.save(tmp_path / "report.html")
    assert "Inside another" in (tmp_path / "report.html").read_text("utf-8")


def test_audit_finds_a_wrong_inner_label(folder, tmp_path):
    spoilt = tmp_path / "spoilt.conll"
    spoilt.write_text(
        TRAIN.read_text("utf-8").replace("England\tI-ORG\tB-LOC", "England\tI-ORG\tB-PER"), "utf-8"
    )
    doubt = ner_app.audit(folder, spoilt)[0].to_record()
    sides = [(span["text"], span["label"]) for span in doubt["given"] + doubt["suggested"]]
    assert sides == [("England", "PER"), ("England", "LOC")]
    (best,) = ner_app.suggest(folder, [BANK], count=1)
    assert len(best.to_task()["predictions"][0]["result"]) == 2


@pytest.mark.slow
def test_fine_tuning_adds_a_label_and_a_level_and_keeps_the_rest(folder):
    text = "The Bank of England kept its rate unchanged ."
    data = [{"text": text, "entities": [[4, 19, "ORG"], [12, 19, "LOC"], [12, 19, "NATION"]]}] * 8
    new = ner_app.train("ner", data, from_model=folder, epochs=6, learning_rate=0.01)
    assert named(new(text)) == [
        ("Bank of England", "ORG"),
        ("England", "LOC"),
        ("England", "NATION"),
    ]
    assert "PER" in new.labels


@pytest.mark.slow
def test_a_flat_student_of_a_nested_teacher_gains_inner_levels(folder, tmp_path):
    texts = [example.text for example in read("nested-ner", TRAIN).examples]
    teaching = {"teacher": folder, "dev": TEST, "cache": tmp_path, **SMALL, **QUICK}
    with pytest.raises(NerAppError, match="--gold"):
        ner_app.distill("ner", texts, **teaching)
    flat = ner_app.distill("ner", texts, nested=False, **teaching)
    assert named(flat(BANK)) == [("Bank of England", "ORG")]
    nested = ner_app.train("ner", TRAIN, from_model=flat, nested=True, **QUICK)
    assert named(nested(BANK)) == [("Bank of England", "ORG"), ("England", "LOC")]


@pytest.mark.slow
def test_a_nested_student_learns_the_inner_level_from_gold(folder, tmp_path):
    texts = [f"{example.text} Yes" for example in read("nested-ner", TRAIN).examples]
    options = {"gold": TRAIN, "dev": TEST, "cache": tmp_path, **SMALL, **QUICK, "epochs": 15}
    student = ner_app.distill("ner", texts, teacher=folder, **options)
    assert named(student(BANK)) == [("Bank of England", "ORG"), ("England", "LOC")]


def test_the_command_shows_the_nesting(folder, capsys):
    run("tag", "--model", folder, BANK)
    assert "[Bank of [England](LOC" in capsys.readouterr().out


@pytest.mark.parametrize("deepest", [1, 2])
def test_a_missed_inner_entity_has_the_score_that_it_would_have_had(deepest, tmp_path):
    tagger = loaded("nested-ner", tmp_path / "model", nesting_depth=deepest + 1, layers=1)
    found = tagger(LONG).entities
    spans, levels = list(map(span_of, found)), np.array(depths(found))
    scores = np.array(list(tagger.span_scores([TaggedText(LONG, spans)])))
    # Only the deepest surely came from their own level: a level may find its parent again.
    chosen = np.flatnonzero(levels == deepest)
    alone = list(tagger.span_scores([TaggedText(LONG, [spans[n] for n in chosen])]))
    expected = np.maximum([found[n].score for n in chosen], alone)
    np.testing.assert_allclose(scores[chosen], expected, rtol=1e-3)


def test_an_inner_entity_is_likelier_within_its_holder_than_alone(folder):
    tagger = ner_app.load(folder)
    outer, inner = tagger(BANK).entities
    *_, within = tagger.span_scores([TaggedText(BANK, [span_of(outer), span_of(inner)])])
    (alone,) = tagger.span_scores([TaggedText(BANK, [span_of(inner)])])
    assert within == pytest.approx(inner.score, rel=1e-3)
    assert within > 2 * alone
