"""Whole distillations, from a tiny teacher that looks words up."""

import logging
import random
import subprocess
import sys

import numpy as np
import pytest
from support import SAMPLES, TINY, loaded

import ner_app
from ner_app.distillation import passages, student_set, transfer
from ner_app.distillation.passages import MASK, Passage
from ner_app.distillation.soft_labels import tempered
from ner_app.distillation.teachers import Teacher
from ner_app.errors import DataError, ModelError, NerAppError, SettingsError, TrainingError
from ner_app.tasks.ner.distillation import sure_names
from ner_app.tasks.ner.tags import tag_names
from ner_app.tasks.ner.training import TaggingData
from ner_app.training.encoded_data import TrainingWords
from ner_app.training.optimiser import Optimiser

PEOPLE, PLACES = ["Ann", "Bob", "Chi", "Dev"], ["Oslo", "Lima", "Pune"]
QUICK = {**TINY, "layers": 1, "epochs": 2, "learning_rate": 0.03, "batch_size": 16}
pick = random.Random(0)
TEXTS = [
    f"Then {pick.choice(PEOPLE)} {pick.choice(['saw', 'left'])} {pick.choice(PLACES)} in {year}."
    for year in range(300)
]


class Gazetteer(Teacher):
    name, fingerprint, labels, size, tokenizer = "gazetteer", "0", ("LOC", "PER"), 1, None

    def __init__(self):
        self.read, self.patience = [], 10**6

    def __call__(self, given):
        if len(self.read) > self.patience:
            raise KeyboardInterrupt
        self.read += [passage.text for passage in given]
        words = [word for passage in given for word in passage.words]
        return np.eye(9)[[4 * (word in PLACES) + 8 * (word in PEOPLE) for word in words]]


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setattr("ner_app.distillation.teachers.open_teacher", lambda _, given, *__: given)
    monkeypatch.setattr("ner_app.distillation.teachers.task_of_teachers", lambda *_: "")
    monkeypatch.setattr(passages, "SHARD_WORDS", 200)
    monkeypatch.setattr(student_set, "PART_SHARDS", 4)
    return Gazetteer()


def gold(label="PER"):
    tags = [f"B-{label}", "O", "B-LOC", "O"]
    return [{"tokens": ["Eve", "saw", "Oslo", str(n)], "ner_tags": tags} for n in range(20)]


def test_a_student_learns_from_text_alone_and_never_from_its_dev_set(teacher, monkeypatch):
    seen, batch = set(), TrainingWords.batch

    def watching(words, examples, noise):
        spelt = words._arrays["character_ids"]
        seen.update(spelt[one.sequence[-2]].tobytes() for one in examples)
        return batch(words, examples, noise)

    monkeypatch.setattr(TrainingWords, "batch", watching)
    student = ner_app.distill(
        "ner", TEXTS, teacher=teacher, augment="names", teacher_label_map="per=who", **QUICK
    )
    found = student("Then Chi left Lima in 7.").entities
    assert [(e.text, e.label) for e in found] == [("Chi", "who"), ("Lima", "LOC")]
    assert len(seen) == 270  # each text has its own year, which its altered copy keeps
    assert student.scores["agreement"] > 0.95
    assert not {"f1", "teacher_f1"} & set(student.scores)


@pytest.mark.slow
def test_a_broken_run_repeats_no_labelling_and_ends_as_an_unbroken_one(
    teacher, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "ner_app")

    def distill(name, text=TEXTS, **more):
        run = {**QUICK, "gold": gold("per"), "resume": True, "checkpoint_steps": 4, **more}
        return ner_app.distill("ner", text, teacher=teacher, out=tmp_path / name, **run)

    teacher.patience = 100
    with pytest.raises(KeyboardInterrupt):
        distill("broken")
    teacher.patience, step, calls = 10**6, Optimiser.step, iter(range(1000))

    def failing(optimiser, *batch):
        if next(calls) == 10:
            raise KeyboardInterrupt
        return step(optimiser, *batch)

    monkeypatch.setattr(Optimiser, "step", failing)
    with pytest.raises(KeyboardInterrupt):
        distill("broken")
    with pytest.raises(TrainingError, match="other unlabelled data"):
        distill("broken", TEXTS[1:])
    with pytest.raises(TrainingError, match=r"temperature 1\.0, not 2\.0"):
        distill("broken", temperature=2)
    broken, whole = distill("broken"), distill("whole")
    assert "Resuming from step 8" in caplog.text
    assert [text for text in teacher.read if text.startswith("Then")] == TEXTS
    weights = [(tmp_path / n / "weights.safetensors").read_bytes() for n in ("broken", "whole")]
    assert weights[0] == weights[1]
    assert broken.labels == ("LOC", "per")
    assert whole("Eve saw Oslo 3").entities[0].text == "Eve"  # which only the gold data teaches
    assert whole.scores["teacher_f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"gold": gold("ORG")}, DataError, "LOC, PER.*LOC, ORG.*--teacher-label-map"),
        ({"teacher_label_map": "GPE=LOC"}, SettingsError, "GPE.*LOC, PER"),
        ({"teacher_label_map": "PER=O,LOC=O"}, ModelError, "too few labels"),
        ({"augment": "case,typos"}, SettingsError, "typos"),
        ({"temperature": float("nan")}, SettingsError, "temperature"),
        ({"text": ["", " "]}, DataError, "no text"),
        ({"text": TEXTS[:5]}, DataError, "too little text"),
        ({"text": "nowhere.txt"}, NerAppError, "nowhere.txt"),
    ],
)
def test_mistakes_are_refused_before_any_labelling(teacher, given, error, message):
    with pytest.raises(error, match=message):
        ner_app.distill("ner", **{"text": TEXTS, "teacher": teacher, **given})
    assert not teacher.read


@pytest.mark.slow
def test_the_command_averages_our_own_classifiers(tmp_path):
    loaded("sentiment", tmp_path / "a")
    loaded("sentiment", tmp_path / "b", pooling="mean")
    command = [sys.executable, "-m", "ner_app.cli", "distill", "sentiment"]
    command += [SAMPLES / "sentiment/train.csv", "--teacher", "a", "--teacher", "b", "--out", "c"]
    command += ["--epochs", "1", "--units", "8", "--vectors", "none", "--augment", "mask"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "teacher's own labels" in done.stdout and "Words a second" in done.stdout
    assert ner_app.load(tmp_path / "c").labels == ("LOC", "PER", "名")
    assert len(list(tmp_path.glob("teacher-cache/teacher-*/*.safetensors"))) == 4
    with pytest.raises(ModelError, match="is for sentiment"):
        ner_app.distill("ner", TEXTS, teacher=tmp_path / "a")


def test_temperature_divides_the_logits():
    logits = np.array([[2.0, 0.0, -1.0]])
    softmax = np.exp(logits / 2) / np.exp(logits / 2).sum()
    np.testing.assert_allclose(tempered(np.exp(logits), 2), softmax, rtol=1e-6)
    assert tempered(np.exp(logits), 0).tolist() == [[1, 0, 0]]


def test_altered_copies_change_only_what_they_should():
    shard = [Passage(n, text, text.split()) for n, text in enumerate(TEXTS)]
    shard = [passage._replace(words=["So", ",", *passage.words[1:]]) for passage in shard]
    for kind, allowed in {
        "case": lambda old, new: old.lower() == new.lower(),
        "names": lambda old, new: old == new or {old, new} <= {*PEOPLE, *PLACES},
        "mask": lambda old, new: new in (old, MASK),
    }.items():
        copies = transfer.altered(shard, kind, 0)
        assert len(copies) > 150
        assert copies == transfer.altered(shard, kind, 0) != transfer.altered(shard, kind, 1)
        for copy in copies:
            pairs = list(zip(shard[copy.key].words, copy.words, strict=True))
            assert all(allowed(*pair) for pair in pairs) and any(a != b for a, b in pairs)


def test_only_whole_entities_that_the_teacher_is_sure_of_are_lent():
    said = "S-PER O B-LOC I-LOC E-LOC B-PER E-LOC B-PER ?E-PER S-LOC E-LOC B-PER".split()
    names = tag_names(["LOC", "PER"])
    rows = [np.eye(9)[names.index(tag.strip("?"))] * (0.6 if "?" in tag else 1) for tag in said]
    found = sure_names(np.arange(len(said)), np.array(rows))
    assert [(label, name.tolist()) for label, name in found] == [(1, [0]), (0, [2, 3, 4]), (0, [9])]


def test_the_teachers_names_are_swapped_into_gold_sentences(teacher, monkeypatch):
    subjects, example = set(), TaggingData.example

    def watching(task, row, noise):
        given = example(task, row, noise)
        subjects.add((given.sequence[0], given.targets[0].argmax()))
        return given

    monkeypatch.setattr(TaggingData, "example", watching)
    ner_app.distill("ner", TEXTS, teacher=teacher, gold=gold(), **{**QUICK, "epochs": 1})
    assert len(subjects) > 1  # the gold data's only person is Eve
    assert {tag_names(teacher.labels)[tag] for _, tag in subjects} == {"S-PER"}


def test_a_short_text_does_not_lengthen_a_run_on_a_large_gold_set(teacher, monkeypatch):
    class PlannedError(Exception):
        pass

    def stop(run, model, *_):
        raise PlannedError(model.settings.epochs)

    monkeypatch.setattr("ner_app.training.run.Run.train", stop)
    monkeypatch.setattr("ner_app.tasks.ner.training._TOKEN_BUDGET", 400)
    # The gold data has 80 tokens, and a student reads twice the budget.
    with pytest.raises(PlannedError, match=r"^10$"):
        ner_app.distill("ner", TEXTS[:2], teacher=teacher, gold=gold(), dev=gold()[:1], **TINY)
