"""Each entity's sentiment, and span classifiers on the command line."""

import csv
import io
import json
import pickle
from dataclasses import replace

import pytest
from support import random_model, run

import ner_app
from ner_app.store.folder import write_model

TEXTS = [
    "Toyota soars while Nissan slumps in Japan.",
    "",
    "Nothing here.",
    "Ada loves the battery.",
]

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """An untrained span classifier that, like the shipped one, knows only English."""
    model = random_model("spans")
    lexicon = replace(model.lexicon, scripts=("LATIN",), languages=("en",))
    folder = tmp_path_factory.mktemp("judge") / "model"
    write_model(replace(model, lexicon=lexicon), folder)
    return ner_app.load(folder)


@pytest.fixture(scope="module")
def taggers(tmp_path_factory):
    rules = tmp_path_factory.mktemp("rules") / "aspects.csv"
    rules.write_text("pattern,label\nbattery,ASPECT\n")
    return ner_app.load(rules=rules)


def records(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("name", [None, "en-ner"])
def test_each_entity_gets_what_the_judge_says_of_its_span(taggers, judge, name):
    tagger = taggers[name] if name else taggers
    documents = list(tagger.pipe(TEXTS, sentiment=judge))
    assert [e.source for e in documents[-1].entities] == ["model", "rule"]
    for document, expected in zip(documents, judge.pipe(tagger.pipe(TEXTS)), strict=True):
        assert [e.sentiment for e in document.entities] == [s.label for s in expected.spans]
        scores = [entity.sentiment_score for entity in document.entities]
        assert scores == pytest.approx([span.score for span in expected.spans], abs=1e-5)
    assert pickle.loads(pickle.dumps(documents[0])).to_record() == documents[0].to_record()
    assert "sentiment" not in tagger(TEXTS[0]).to_record()["entities"][0]


@pytest.mark.parametrize("name", [None, "zh-ner"])
def test_an_entity_in_text_that_the_judge_cannot_read_has_no_sentiment(taggers, judge, name):
    document = (taggers[name] if name else taggers)("鲁迅生于浙江绍兴。", sentiment=judge)
    entities = document.to_record()["entities"]
    assert entities and all(e["sentiment"] is e["sentiment_score"] is None for e in entities)
    assert "no sentiment" in document.warnings[0]


def test_in_a_mixed_text_only_the_english_sentences_are_judged(taggers, judge):
    text = "Ada flew to Oslo with her sister. Gestern war Anna nicht in Köln."
    entities = taggers(text, sentiment=judge).entities
    assert [e.text for e in entities if e.sentiment] == ["Ada", "Oslo"] and len(entities) == 4


def test_the_shipped_model_tells_two_names_of_one_sentence_apart(capsys):
    run("tag", "--sentiment", "--format", "jsonl", "Toyota soars while Nissan slumps.")
    sentiments = {entity["text"]: entity["sentiment"] for entity in records(capsys)[0]["entities"]}
    assert sentiments == {"Toyota": "positive", "Nissan": "negative"}


def test_only_a_span_classifier_can_judge(taggers):
    with pytest.raises(ner_app.NerAppError, match="needs a span classifier"):
        taggers("Oslo", sentiment=taggers["en-ner"])
    with pytest.raises(ner_app.NerAppError, match="takes True"):
        taggers("Oslo", sentiment="positive")


def test_every_output_of_the_command_has_the_sentiment(judge, capsys):
    command = "tag", "--sentiment-model", judge.source, TEXTS[0]
    run(*command, "--format", "jsonl")
    entities = records(capsys)[0]["entities"]
    sentiments = [entity["sentiment"] for entity in entities]
    run(*command)
    assert f", {sentiments[0]} {entities[0]['sentiment_score']:.2f})" in capsys.readouterr().out
    run(*command, "--per-entity")
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [row["sentiment"] for row in rows] == sentiments
    run(*command, "--counts", "--format", "jsonl")
    assert [row[label] for row, label in zip(records(capsys), sentiments, strict=True)] == [1] * 3
    run(*command, "--format", "conll", status=1)
    assert "no place for a sentiment" in capsys.readouterr().err


def test_a_span_classifier_labels_the_spans_of_records_and_of_tables(judge, tmp_path, capsys):
    given = tmp_path / "given.jsonl"
    given.write_text('{"id": 7, "text": "Good soup, rude staff.", "spans": [[5, 9], [16, 21]]}\n')
    run("tag", "--model", judge.source, "--input", given)
    [record] = records(capsys)
    expected = judge("Good soup, rude staff.", spans=[(5, 9), (16, 21)]).to_record()
    assert record["id"] == 7 and record["spans"] == expected["spans"]

    run("tag", *TEXTS, "--output", tmp_path / "tagged.csv")
    run("tag", "--model", judge.source, "--input", tmp_path / "tagged.csv", "--format", "jsonl")
    assert [span["text"] for span in records(capsys)[0]["spans"]] == ["Toyota", "Nissan", "Japan"]


def test_a_missing_or_impossible_span_is_refused_with_its_line(judge, tmp_path, capsys):
    given = tmp_path / "given.jsonl"
    given.write_text('{"text": "Soup", "spans": [[0, 4]]}\n{"text": "Tea", "spans": [[0, 4]]}\n')
    run("tag", "--model", judge.source, "--input", given, status=1)
    assert "given.jsonl:2" in capsys.readouterr().err
    run("tag", "--model", judge.source, "Good soup", status=1)
    assert "--sentiment-model" in capsys.readouterr().err
