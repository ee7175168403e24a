"""What an editor knows in a user's script."""

import re
from pathlib import Path

import pytest
from mypy import api

import ner_app

ROOT = Path(__file__).parents[1]
EXPECTED = {
    'ner_app.load("en-ner")("Ada").entities[0].start': "int",
    'ner_app.evaluate(ner_app.load("en-ner"), "test.conll").f1': "float",
    'ner_app.evaluate("en-sentiment", "test.csv").accuracy': "float",
    'ner_app.load("en-sentiment", threads=1)("Fine").label': "str | None",
    'ner_app.train("lm", "text.txt", epochs=1).score("Ada").log_probability': "float",
    'ner_app.distill("ner", "text.txt", teacher="en-ner").labels': "tuple[str, ...]",
    'ner_app.Entity(0, 3, "PER", "Ada", 1.0).score': "float",
}


@pytest.mark.slow
def test_mypy_knows_the_types_of_results(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)  # for the project's settings, and the cache that `make test` has filled
    script = "import ner_app\n" + "".join(f"reveal_type({code})\n" for code in EXPECTED)
    (tmp_path / "script.py").write_text(script)
    said, _, status = api.run([str(tmp_path / "script.py")])
    revealed = re.findall(r'Revealed type is "(.*)"', said.replace("builtins.", ""))
    assert (revealed, status) == (list(EXPECTED.values()), 0), said
    assert (ROOT / "ner_app/py.typed").is_file()


def test_the_public_classes_are_those_of_the_results():
    tagger = ner_app.load("en-ner")
    assert isinstance(tagger, ner_app.Tagger) and isinstance(tagger("Ada"), ner_app.Document)
