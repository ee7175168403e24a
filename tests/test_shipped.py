"""The model that comes with the package."""

from pathlib import Path

import pytest

import ner_app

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


def test_an_export_carries_the_licence(classifier, tmp_path):
    ner_app.export(classifier, tmp_path / "onnx", format="onnx")
    assert any("CC BY-SA" in page.read_text("utf-8") for page in tmp_path.rglob("*.md"))


def test_the_word_table_is_stored_once():
    assert [path.name for path in MODELS.rglob("*vectors*")] == ["en-vectors.safetensors"]
    assert sum(path.stat().st_size for path in MODELS.rglob("*")) < 60e6
