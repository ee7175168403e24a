"""Several teachers as one, under the student's labels, and the student's comparison with them."""

import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

import numpy as np

from ner_app.display.blocks import Block, Cell, Shown, Table
from ner_app.distillation.passages import Cache, Passage, Shard
from ner_app.distillation.soft_labels import SoftLabels, is_unknown
from ner_app.distillation.teachers import PartialTeacher, Teacher, model_size
from ner_app.errors import DataError, ModelError, SettingsError
from ner_app.formats.corpus import Corpus, listed
from ner_app.formats.labels import label_key, labels_of, match_labels
from ner_app.runtime.predictor import Predictor
from ner_app.scoring.metrics import AGREEMENT
from ner_app.task import LabellingTask
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.progress import showing_bar

log = logging.getLogger(__name__)
#: Matches Hugging Face's default names for outputs, such as `LABEL_0` and `LABEL_12`.
UNNAMED_OUTPUT = re.compile(r"LABEL_\d+")
_BYTES_IN_A_MEGABYTE = 1e6
# A student's `scores` has this key in place of `f1` or `accuracy` if its dev set was not gold.
_AGREEMENT_KEY = "agreement"


class TeacherEnsemble:
    """Gives the mean of its teachers' probabilities, in the student's columns.

    Rules take no part in the mean. Where they match, they overrule the other teachers.

    Args:
        renames: New names for teachers' labels. `O` drops an entity type.
        gold: Labelled data, whose labels must be the teachers'. The student takes their spelling.
        types: The labels to keep, under their new names. By default, all are kept.
    """

    def __init__(
        self,
        task: LabellingTask,
        teachers: Sequence[Teacher],
        renames: Mapping[str, str],
        gold: Corpus | None,
        types: Sequence[str] = (),
    ) -> None:
        self.teachers = teachers
        #: The teacher that is made of rules, which comes last if there is one.
        self.rules = teachers[-1] if isinstance(teachers[-1], PartialTeacher) else None
        self.has_only_rules = self.rules is teachers[0]
        self.is_remote = any(teacher.is_remote for teacher in teachers)
        #: This is "text" for a classifier, and "token" or "span" for a tagger.
        self.level = task.head.level
        self.soft_labels: SoftLabels = task.soft_labels()

        _check_renames(teachers, renames)
        new_labels = _renamed_labels(teachers, renames, gold_labels(gold) if gold else [])
        if types:
            new_labels = _only_types(self.soft_labels, teachers, new_labels, types)
        self.labels = _shared_labels(self.soft_labels, teachers, new_labels)
        if gold:
            _check_against_gold(self.soft_labels, self.labels, gold)

        #: This tells a resumed run whether it has the same teachers, under the same labels.
        self.identity = []
        # Each teacher has a matrix from its columns to the student's.
        self._renamings = []
        student_columns = self.soft_labels.columns(self.labels)
        for teacher, labels in zip(teachers, new_labels, strict=True):
            self.identity.append([teacher.fingerprint, labels])
            # This compares every teacher's column name with every student's column name.
            is_same_column = np.equal.outer(self.soft_labels.columns(labels), student_columns)
            self._renamings.append(is_same_column.astype(np.float32))
        self.soft_labels.follow(teachers, self._renamings)

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        return self._averaged([teacher(passages) for teacher in self.teachers])

    def label(
        self,
        cache: Cache,
        shards: Sequence[Shard],
        dev: Sequence[Passage] = (),
        is_resumed: bool = False,
    ) -> None:
        """Have each teacher label the shards for which the cache lacks its labels.

        Args:
            dev: The passages that the teachers will be scored on.
            is_resumed: Whether training has begun, so that the cached labels must not change.
        """
        total = sum(shard.words for shard in shards)
        for teacher in self.teachers:
            missing = [shard for shard in shards if not cache.has_labels(teacher.cache_name, shard)]
            done = total - sum(shard.words for shard in missing)
            if not teacher.is_remote:
                log.info(
                    f"{cache.folder} has {teacher.name}'s labels for {done:,} of {total:,} words."
                )
            elif missing or not is_resumed:
                # Such a teacher keeps its own replies, and asks again where it had none. So even
                # a shard that has labels may gain some.
                teacher.fetch(chain(_passages_in(cache, shards), dev))
                missing = list(shards)
                done = 0
            with showing_bar("Labelling", total, "words") as bar:
                for shard in missing:
                    probabilities = teacher(cache.passages(shard))
                    cache.keep_labels(teacher.cache_name, shard, probabilities)
                    done += shard.words
                    bar.reach(done)

    def cached(self, cache: Cache, shard: Shard) -> np.ndarray:
        """Return the mean of the teachers' cached probabilities. Call `label` first."""
        by_teacher = [cache.labels(teacher.cache_name, shard) for teacher in self.teachers]
        return self._averaged(by_teacher)

    def _averaged(self, by_teacher: list[np.ndarray]) -> np.ndarray:
        renamed = []
        for probabilities, renaming in zip(by_teacher, self._renamings, strict=True):
            renamed.append(self.soft_labels.renamed(probabilities, renaming))
        if self.has_only_rules or not self.rules:
            return np.mean(renamed, axis=0)
        *from_models, from_rules = renamed
        mean = np.mean(from_models, axis=0)
        keeps_mean = is_unknown(from_rules) | np.isnan(mean[:, 0])
        return np.where(keeps_mean[:, None], mean, from_rules)


def _passages_in(cache: Cache, shards: Sequence[Shard]) -> Iterator[Passage]:
    for shard in shards:
        yield from cache.passages(shard)


def gold_labels(gold: Corpus) -> list[str]:
    """List the labels that occur in the data, in sorted order."""
    return sorted({label for label, _ in labels_of(gold.examples)})


def _check_renames(teachers: Sequence[Teacher], renames: Mapping[str, str]) -> None:
    """Refuse a label map that names a label which no teacher has."""
    known = {}
    for teacher in teachers:
        for label in (*teacher.labels, *teacher.renamed):
            known[label_key(label)] = label
    unknown = [old for old in renames if label_key(old) not in known]
    if unknown:
        raise SettingsError(
            f"--teacher-label-map names {listed(unknown)}, but the teacher has "
            f"{listed(sorted(known.values()))}."
        )


def _renamed_labels(
    teachers: Sequence[Teacher], renames: Mapping[str, str], preferred: Sequence[str]
) -> list[list[str]]:
    """List for each teacher what the student calls each of its labels.

    Of spellings that differ only in letter case, the `preferred` one wins, or else the first.
    """
    new_names = {label_key(old): new for old, new in renames.items()}
    spellings = {label_key(label): label for label in preferred}
    by_teacher = []
    for teacher in teachers:
        labels = []
        for label in teacher.labels:
            new_name = new_names.get(label_key(label), label)
            labels.append(spellings.setdefault(label_key(new_name), new_name))
        by_teacher.append(labels)
    return by_teacher


def _only_types(
    soft_labels: SoftLabels,
    teachers: Sequence[Teacher],
    new_labels: list[list[str]],
    types: Sequence[str],
) -> list[list[str]]:
    """Drop each of the teachers' labels that `--types` does not list, under its old or new name."""
    wanted = {label_key(label) for label in types}
    known = set()
    by_teacher = []
    for teacher, labels in zip(teachers, new_labels, strict=True):
        kept = []
        for old, new in zip(teacher.labels, labels, strict=True):
            known |= {old, new}
            if wanted & {label_key(old), label_key(new)}:
                kept.append(new)
            elif soft_labels.no_label:
                kept.append(soft_labels.no_label)
            else:
                raise SettingsError(
                    f"--types lacks the teacher's {new}, and only entity types can be dropped: "
                    "leave --types out, or merge labels with --teacher-label-map OLD=NEW."
                )
        by_teacher.append(kept)
    known_keys = {label_key(label) for label in known}
    if unknown := [label for label in types if label_key(label) not in known_keys]:
        raise SettingsError(
            f"--types names {listed(unknown)}, but the teacher has {listed(sorted(known))}."
        )
    return by_teacher


def _shared_labels(
    soft_labels: SoftLabels, teachers: Sequence[Teacher], new_labels: list[list[str]]
) -> tuple[str, ...]:
    """Return the student's labels, which every teacher must have once its own are renamed.

    Rules that stand beside another teacher may have only some of them.
    """
    kept_labels = [sorted(set(labels) - {soft_labels.no_label}) for labels in new_labels]
    shared = kept_labels[0]
    for teacher, labels in zip(teachers, kept_labels, strict=True):
        has_some = isinstance(teacher, PartialTeacher) and set(labels) <= set(shared)
        if labels != shared and not has_some:
            raise ModelError(
                f"{teachers[0].name} has the labels {listed(shared)}, and {teacher.name} has "
                f"{listed(labels)}: make them the same with --teacher-label-map OLD=NEW."
            )
    if len(shared) < soft_labels.fewest_labels:
        raise ModelError(f"{teachers[0].name} has too few labels to teach: give another teacher.")
    return tuple(shared)


def _check_against_gold(soft_labels: SoftLabels, labels: Sequence[str], gold: Corpus) -> None:
    """Refuse gold data whose labels are not the teachers'."""
    in_gold = gold_labels(gold)
    if in_gold == list(labels):
        return
    has_unnamed = any(UNNAMED_OUTPUT.fullmatch(label) for label in labels)
    if set(in_gold).isdisjoint(labels) and not has_unnamed:
        match_labels(gold, labels)  # This raises an error that suggests a --label-map.
    drop_hint = f", where OLD={soft_labels.no_label} drops a type" if soft_labels.no_label else ""
    raise DataError(
        f"The teacher has the labels {listed(labels)}, and {gold.name} has "
        f"{listed(in_gold) or 'none'}: make them the same with --teacher-label-map OLD=NEW for "
        f"the teacher or --label-map OLD=NEW for the data{drop_hint}."
    )


def measure_teachers(
    ensemble: TeacherEnsemble, tokenizer: Tokenizer, dev: Sequence, is_gold: bool
) -> dict[str, float]:
    """Return the teachers' speed and size if those are known, and their score if `dev` is gold."""
    seconds = 0.0

    def timed(passages: Sequence[Passage]) -> np.ndarray:
        nonlocal seconds
        started = time.perf_counter()
        probabilities = ensemble(passages)
        seconds = time.perf_counter() - started
        return probabilities

    score = ensemble.soft_labels.score(timed, ensemble.labels, tokenizer, dev)
    metrics = {}
    if not ensemble.is_remote:
        size = sum(teacher.size for teacher in ensemble.teachers)
        metrics["teacher_words_per_second"] = _word_count(dev) / seconds
        metrics["teacher_megabytes"] = size / _BYTES_IN_A_MEGABYTE
    if is_gold:
        metrics[f"teacher_{ensemble.soft_labels.score_name}"] = score
    return metrics


def measure_student(student: Predictor, dev: Sequence) -> dict[str, float]:
    """Return the student's speed, size and score."""
    soft_labels = cast(LabellingTask, student.model.task).soft_labels()
    started = time.perf_counter()
    list(student.pipe(example.text for example in dev))
    seconds = time.perf_counter() - started
    score_name = _AGREEMENT_KEY if student.model.metric is AGREEMENT else soft_labels.score_name
    return {
        "words_per_second": _word_count(dev) / seconds,
        "megabytes": model_size(student.model) / _BYTES_IN_A_MEGABYTE,
        score_name: soft_labels.student_score(student, dev),
    }


def _word_count(examples: Sequence) -> int:
    return sum(len(example.text.split()) for example in examples)


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """A table of the student's and the teachers' score, speed and size."""

    scores: Mapping[str, float]

    def blocks(self) -> list[Block]:
        metric = next(key for key in ("f1", "accuracy", _AGREEMENT_KEY) if key in self.scores)
        rows = [self._row("Student", "", metric), self._row("Teacher", "teacher_", metric)]
        if f"plain_{metric}" in self.scores:
            rows.append(["Plain training", self.scores[f"plain_{metric}"], "-", "-"])
        if f"teacher_{metric}" in self.scores:
            title = "On the dev set"
            score_title = metric.capitalize()
        else:
            title = "On held-out text, against the teacher's own labels"
            score_title = AGREEMENT.name.capitalize()
        return [Table(title, ["", score_title, "Words a second", "MB"], rows)]

    def _row(self, name: str, prefix: str, metric: str) -> list[Cell]:
        """Make the row of the metrics whose keys start with `prefix`."""
        score = self.scores.get(prefix + metric, "-")
        if prefix + "megabytes" not in self.scores:
            return [name, score, "-", "-"]
        speed = round(self.scores[prefix + "words_per_second"])
        megabytes = max(round(self.scores[prefix + "megabytes"]), 1)
        return [name, score, speed, megabytes]
