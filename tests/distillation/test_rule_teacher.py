"""Rules as a teacher: partial labels, their student, and the phrases that it adds to the list."""

import csv
import logging

import numpy as np
import pandas as pd
import pytest
from support import TINY, run

import ner_app
from ner_app.distillation.ensemble import Comparison, TeacherEnsemble
from ner_app.distillation.passages import Passage
from ner_app.distillation.teachers import Teacher
from ner_app.errors import DataError, NerAppError, NerAppWarning, SettingsError
from ner_app.rules.rule_set import read_rules
from ner_app.tasks import get_task
from ner_app.tasks.ner.partial_labels import MatchSwapper
from ner_app.tasks.ner.results import Document, Entity
from ner_app.tasks.ner.rule_teacher import RuleTeacher
from ner_app.tasks.ner.tags import tag_names
from ner_app.training.encoded_data import EncodedExample

RULES = "pattern,label\nfolic acid,DRUG\naspirin,DRUG\nAnn,WHO\nacid rain,O\n"
NAMES = tag_names(["DRUG", "WHO"])
TEXTS = [f"Then Ann took aspirin on day {day}." for day in range(30)]
QUICK = {**TINY, "layers": 1, "epochs": 1, "batch_size": 64, "learning_rate": 0.03}


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "phrases.csv").write_text(RULES)
    return path


def passages(*texts):
    return [Passage(0, text, text.split()) for text in texts]


def tags_of(probabilities, names=NAMES):
    return " ".join(names[row.argmax()] if row.any() else "?" for row in probabilities)


def test_a_match_is_a_label_a_veto_is_outside_and_the_rest_is_unknown(rules):
    found = RuleTeacher([rules])(passages("Ann takes Folic acid", "acid rain fell"))
    assert tags_of(found) == "S-WHO ? B-DRUG E-DRUG O O ?"
    first, second = get_task("ner").soft_labels().targets(found, [4, 3])
    np.testing.assert_allclose(first[0], np.eye(9)[8], atol=1e-5)
    np.testing.assert_allclose(second[0], np.eye(9)[0], atol=1e-5)
    outside, *entity_tags = first[1]
    assert outside == 1 and 0.1 < min(entity_tags) <= max(entity_tags) < 1


def test_types_turn_the_other_labels_matches_into_outside(rules):
    ensemble = TeacherEnsemble(get_task("ner"), [RuleTeacher([rules])], {}, None, ["drug"])
    assert ensemble.labels == ("DRUG",)
    assert tags_of(ensemble(passages("Ann takes aspirin"))) == "O ? S-DRUG"


def test_rules_overrule_another_teacher_only_where_they_match():
    class AllPeople(Teacher):
        name, fingerprint, labels = "people", "0", ("DRUG", "WHO")

        def __call__(self, given):
            return np.eye(9)[[8 for passage in given for _ in passage.words]]

    frame = pd.DataFrame({"pattern": ["aspirin", "saw"], "label": ["DRUG", "O"]})
    ensemble = TeacherEnsemble(get_task("ner"), [AllPeople(), RuleTeacher([frame])], {}, None)
    assert tags_of(ensemble(passages("Bob saw aspirin"))) == "S-WHO O S-DRUG"


def test_matches_are_swapped_for_others_of_their_label(rules):
    found = RuleTeacher([rules])(passages("Ann takes aspirin daily"))
    swap = MatchSwapper([(0, np.array([7, 8])), (1, np.array([9]))], 1.0)
    sequence, targets = swap(EncodedExample(np.arange(4), found), np.random.default_rng(0))
    assert sequence.tolist() == [9, 1, 7, 8, 3]
    assert tags_of(targets) == "S-WHO ? B-DRUG E-DRUG ?"


def test_new_phrases_are_rules_with_the_commonest_first(rules, tmp_path):
    class WholeTexts:
        def pipe(self, sentences):
            return [Document(t, [Entity(0, len(t), "DRUG", t, 1.0)]) for t, _ in sentences]

    found = ["=A1", "Aspirin", "rain", "acid rain", "a|b", "Yaz", "yaz", "Yaz", "a|b", "aspirin C"]
    path = tmp_path / "new.csv"
    RuleTeacher([rules]).write_new_phrases(WholeTexts(), [passages(*found)], path)
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [(row["pattern"], row["count"]) for row in rows] == [
        ("Yaz", "3"),
        ("a|b", "2"),
        ("'=A1", "1"),
        ("rain", "1"),
        ("aspirin C", "1"),
    ]
    assert [rule.pattern for rule in read_rules(path).rules if "1" in rule.pattern] == ["= a 1"]


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"task": "sentiment"}, SettingsError, "teach only ner"),
        ({"teacher": "nowhere.csv"}, NerAppError, "nowhere.csv"),
        ({"head": "softmax"}, SettingsError, "Only a CRF"),
        ({"temperature": 0}, SettingsError, "--temperature"),
        ({"types": "DRUG,PLACE"}, SettingsError, "PLACE.*DRUG, WHO"),
        ({"teacher_requests": 2}, SettingsError, "openai:MODEL"),
        ({"new_phrases": "phrases.csv"}, SettingsError, "would replace it"),
        ({"text": [f"No match {n}" for n in range(30)]}, DataError, "match nothing"),
    ],
)
def test_mistakes_are_refused(rules, monkeypatch, given, error, message):
    monkeypatch.chdir(rules.parent)
    usual = {"task": "ner", "text": TEXTS, "teacher": rules, "from_model": "none", **TINY}
    with pytest.raises(error, match=message):
        ner_app.distill(**{**usual, **given})
    assert rules.read_text() == RULES


def test_an_earlier_students_score_against_its_teacher_is_not_called_f1():
    figures = {"words_per_second": 1.0, "megabytes": 1.0}
    stored = {"f1": 0.8, **figures, **{f"teacher_{name}": 1.0 for name in figures}}
    assert "Agreement with the teacher" in str(Comparison(stored))
    assert "F1" in str(Comparison({**stored, "teacher_f1": 0.9}))


@pytest.mark.slow
def test_the_student_finds_names_that_the_list_lacks(tmp_path, capsys):
    listed = "aspirin codeine insulin penicillin morphine warfarin heparin lithium".split()
    unlisted = ["ibuprofen", "metformin"]
    frames = ["She was given {} at noon", "We stopped the {} today", "He asked about {} again"]
    things = "soup tea bread music lesson game parking visit bill room bus phone".split()
    words = listed * 2 + unlisted + things
    texts = [
        f"{frame.format(word)}, day {day}." for frame in frames for word in words for day in "12"
    ]
    (tmp_path / "notes.txt").write_text("\n".join(texts))
    (tmp_path / "drugs.csv").write_text("pattern,label\n" + ",DRUG\n".join([*listed, ""]))
    command = ["distill", "ner", tmp_path / "notes.txt", "--teacher", tmp_path / "drugs.csv"]
    run(*command, "--out", tmp_path / "model", "--epochs", "1")

    printed = capsys.readouterr()
    assert "ibuprofen,DRUG" in printed.out
    assert "dev agreement with the teacher" in printed.err
    assert "F1" not in printed.out + printed.err
    assert {rule.pattern for rule in read_rules(tmp_path / "model/new-phrases.csv").rules} == {
        *unlisted
    }
    [entity] = ner_app.load(tmp_path / "model")("He takes amoxicillin with water.").entities
    assert entity.text == "amoxicillin" and entity.score > 0.5
    assert str(tmp_path) not in (tmp_path / "model/MODEL_CARD.md").read_text()


@pytest.mark.slow
def test_gold_data_teaches_beside_the_rules_and_scores_them(rules, caplog):
    caplog.set_level(logging.INFO, "ner_app")
    tags = ["B-WHO", "O", "B-DRUG", "O"]
    gold = [{"tokens": ["Eve", "saw", "aspirin", str(n)], "ner_tags": tags} for n in range(60)]
    student = ner_app.distill("ner", TEXTS, teacher=rules, gold=gold, **QUICK)
    assert student.scores["teacher_f1"] == pytest.approx(2 / 3)
    assert student.scores["f1"] == 1
    assert "agreement" not in caplog.text


def test_a_label_that_never_matches_is_warned_of(rules, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("ner_app.distillation.run.Distillation._held_out_examples", stop)
    texts = [text.replace("Ann", "he") for text in TEXTS]
    with pytest.warns(NerAppWarning, match="No rule for WHO"), pytest.raises(KeyboardInterrupt):
        ner_app.distill("ner", texts, teacher=rules, from_model="none", **TINY)
