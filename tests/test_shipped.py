"""The models that come with the package."""

import json
from pathlib import Path

import pytest
from support import run

import ner_app
from ner_app.system import shipped_models

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture(scope="module")
def classifier():
    return ner_app.load("en-sentiment")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Slow, but worth it.", "positive"),
        ("Not bad at all.", "positive"),
        ("I LOVE THIS PHONE", "positive"),
        ("It’s not great.", "negative"),
        ("battery died after two days, total waste of money", "negative"),
        ("Paris is the capital of France.", "neutral"),
    ],
)
def test_the_classifier_reads_what_people_paste(classifier, text, label):
    assert classifier(text).label == label


@pytest.fixture(scope="module")
def tagger():
    return ner_app.load("en-ner")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('He said, "Teddy Roosevelt was a great President!"', {"Teddy Roosevelt": "PER"}),
        ('He said, "Teddy bears are on sale!"', {}),
        ("He said, “Teddy bears are on sale!”", {}),
        (
            "Dr. Ngozi Okafor left Google and moved to Lagos.",
            {"Ngozi Okafor": "PER", "Google": "ORG", "Lagos": "LOC"},
        ),
        ("met sarah in berlin yesterday lol", {"sarah": "PER", "berlin": "LOC"}),
        ("OBAMA ARRIVES IN KENYA FOR TALKS", {"OBAMA": "PER", "KENYA": "LOC"}),
        ("The French team won.", {"French": "MISC"}),
    ],
)
def test_the_tagger_reads_what_people_paste(tagger, text, names):
    assert {entity.text: entity.label for entity in tagger(text).entities} == names


def test_an_export_carries_the_licence(classifier, tmp_path):
    ner_app.export(classifier, tmp_path / "onnx", format="onnx")
    assert any("CC BY-SA" in page.read_text("utf-8") for page in tmp_path.rglob("*.md"))


def test_each_table_is_stored_once():
    word_tables = sorted(path.stem for path in MODELS.rglob("*vectors*"))
    assert word_tables == ["en-cased-vectors", "en-vectors"]
    assert [path.stem for path in MODELS.rglob("*subwords*")] == ["multilingual-subwords"]
    assert sum(path.stat().st_size for path in MODELS.rglob("*")) < 120e6


def test_models_lists_every_shipped_model_with_the_scores_on_its_card(capsys):
    run("models", "--json")
    listed = {model["name"]: model for model in json.loads(capsys.readouterr().out)}
    folders = {path.parent.name for path in shipped_models().glob("*/manifest.json")}
    encoders = {"en-encoder", "multi-encoder"}  # An encoder has no labels and no scores.
    assert listed.keys() == folders - encoders
    for name, model in listed.items():
        card = (shipped_models() / name / "MODEL_CARD.md").read_text("utf-8")
        assert tuple(model["labels"]) == ner_app.load(name).labels and model["licence"] in card
        for score in model["scores"].values():
            assert f"| {score} " in card
