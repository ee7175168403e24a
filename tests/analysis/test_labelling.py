"""`audit` and `suggest`."""

import csv
import json
import sys
from dataclasses import replace

import pytest
from scipy.stats import entropy
from support import SAMPLES, TINY, loaded

import ner_app
from ner_app import NerAppWarning, cli
from ner_app.api.loading import read
from ner_app.errors import SettingsError

NAMES = SAMPLES / "ner/train.conll"
TEXTS = ["Teddy visited Oslo.", "The film is good.", "BAD film of Roosevelt!", "I visited a Mr. No"]


@pytest.fixture(scope="module")
def tagger():
    small = {"units": 32, "input_units": 48, "layers": 1, "epochs": 12, "batch_size": 16}
    return ner_app.train("ner", NAMES, dev=SAMPLES / "ner/dev.conll", **small)


def test_a_wrong_type_a_wrong_boundary_and_a_missing_entity_come_first(tagger):
    examples = read("ner", NAMES).examples
    rows = [
        row
        for row, e in enumerate(examples)
        if [s.label for s in e.spans] == ["PER"] and " " in e.text[slice(*e.spans[0][:2])]
    ][:3]
    spoilers = [
        lambda e, s: [s._replace(label="LOC")],
        lambda e, s: [s._replace(end=e.text.index(" ", s.start))],
        lambda e, s: [],
    ]
    expected = {examples[row].place.line: list(examples[row].spans) for row in rows}
    for row, spoil in zip(rows, spoilers, strict=True):
        examples[row] = replace(examples[row], spans=spoil(examples[row], examples[row].spans[0]))
    first = ner_app.audit(tagger, examples)[:5]
    assert expected.items() <= {d.place.line: d.suggested for d in first}.items()
    assert all(f"train.conll:{line}" in str(first) for line in expected)


def test_auditing_the_training_data_advises_folds(tagger):
    with pytest.warns(NerAppWarning, match="--folds"):
        ner_app.audit(tagger, NAMES)
    with pytest.raises(SettingsError, match="cannot be 1"):
        ner_app.audit(tagger, NAMES, folds=1)


@pytest.mark.slow
def test_folds_find_the_wrong_classes(tmp_path):
    rows = [[f"{word} thing {n}", word] for n in range(100) for word in ("good", "bad")]
    rows[10][1], rows[51][1] = "bad", "good"
    with (tmp_path / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *rows])
    model = ner_app.train("sentiment", tmp_path / "data.csv", epochs=1, layers=1, **TINY)
    first = ner_app.audit(model, tmp_path / "data.csv", folds=2)[:2]
    assert {(d.place.line, d.suggested) for d in first} == {(12, "good"), (53, "bad")}


def test_suggestions_go_by_entropy_without_blanks_or_near_duplicates(tmp_path):
    model = loaded("sentiment", tmp_path / "model")
    expected = sorted(TEXTS, key=lambda text: -entropy(list(model(text).probabilities.values())))
    assert [one.text for one in ner_app.suggest(model, TEXTS, count=3)] == expected[:3]
    noisy = [*TEXTS, "", "...", "teddy visited OSLO!", *TEXTS]
    assert len(ner_app.suggest(model, noisy)) == len(TEXTS)


def test_a_taggers_entropies_are_summed_and_damped_past_a_sentence(tmp_path):
    model = loaded("ner", tmp_path / "model")
    for text, divisor in ("Teddy visited Oslo .", 1), ("The film is good . " * 32, 2):
        total = entropy(model.probabilities([text])[0], axis=1).sum()
        (suggestion,) = ner_app.suggest(model, [text])
        assert suggestion.uncertainty == pytest.approx(total / divisor, rel=1e-3)


def test_the_command_writes_label_studio_tasks(tmp_path, monkeypatch):
    model = loaded("ner", tmp_path / "model")
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    monkeypatch.chdir(tmp_path)
    command = "ner-app suggest model --input texts.txt --output tasks.json"
    monkeypatch.setattr(sys, "argv", command.split())
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main()
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    assert sorted(task["data"]["text"] for task in tasks) == sorted(TEXTS)
    for task in tasks:
        marks = [mark["value"] for mark in task["predictions"][0]["result"]]
        assert [(m["start"], m["end"], *m["labels"]) for m in marks] == [
            (e.start, e.end, e.label) for e in model(task["data"]["text"]).entities
        ]
    assert any(task["predictions"][0]["result"] for task in tasks)
