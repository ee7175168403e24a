"""A distillation from start to end. Input is checked before the teachers start their slow work."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from ner_app.distillation.ensemble import TeacherEnsemble, measure_student, measure_teachers
from ner_app.distillation.passages import Cache
from ner_app.distillation.rule_student import RuleStudentSet
from ner_app.distillation.student_set import StudentSet
from ner_app.distillation.transfer import TransferText
from ner_app.errors import DataError, SettingsError
from ner_app.formats.corpus import Corpus
from ner_app.formats.inputs import InputRow
from ner_app.formats.labels import match_labels
from ner_app.runtime.predictor import runnable
from ner_app.settings import LabellingSettings
from ner_app.store.model import digest
from ner_app.task import LabellingTask
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.data_sources import described, duplicate_key, fingerprint, with_dev
from ner_app.training.fine_tuning import EncoderStart
from ner_app.training.run import Run

log = logging.getLogger(__name__)
# Raise this when teachers are scored in another way, so that cached scores are not reused.
_SCORING_VERSION = 2
# The text's language is judged from at most this many shards, spread evenly over it.
_SAMPLED_SHARDS = 8


class Distillation:
    """One distillation: call `read`, and then `teach`. `settings` say how text is tokenized."""

    def __init__(
        self,
        task: LabellingTask,
        ensemble: TeacherEnsemble,
        gold: Corpus | None,
        dev: Corpus | None,
        settings: LabellingSettings,
        temperature: float,
        cache: Path,
    ) -> None:
        self._task = task
        self._ensemble = ensemble
        self._temperature = temperature
        if ensemble.has_only_rules:
            _check_for_rules(settings, temperature)
        dev = dev and match_labels(dev, ensemble.labels)
        #: Identifies all that the run learns from, so that resuming can detect a change.
        self.sources: dict[str, object] = {"data": fingerprint(gold), "dev data": fingerprint(dev)}
        self._gold = None
        self._dev = dev.examples if dev else []
        if gold:
            gold, self._dev = self._split(gold, dev, settings.seed)
            self._gold = task.encoded_data(gold, settings)
            if self._gold.labels != ensemble.labels:
                raise DataError(f"{gold.name} has a label with nothing to learn from: drop it.")
        else:
            ensemble.soft_labels.check_without_gold(settings)
        self._corpus = gold
        self._described = described(gold, dev, len(self._dev))
        self._tokenizer = self._choose_tokenizer(settings)
        self._cache = Cache(cache)
        self._text = TransferText(ensemble, self._cache, self._tokenizer)

    def _split(self, gold: Corpus, dev: Corpus | None, seed: int) -> tuple[Corpus, list]:
        """Set a dev set aside as `train` does, from the examples that no teacher is shown."""
        shown_keys = set()
        for teacher in self._ensemble.teachers:
            shown_keys |= {duplicate_key(example.text) for example in teacher.examples}
        shown: list = []
        others: list = []
        for example in gold.examples:
            (shown if duplicate_key(example.text) in shown_keys else others).append(example)
        if not (shown and others):
            return with_dev(gold, dev, seed)
        train, dev_examples = with_dev(replace(gold, examples=others), dev, seed)
        return replace(train, examples=[*train.examples, *shown]), dev_examples

    def _choose_tokenizer(self, settings: LabellingSettings) -> Tokenizer:
        """Return the gold data's tokenizer, or else the first teacher's, or else a new one."""
        if self._gold:
            return self._gold.tokenizer
        inherited = self._ensemble.teachers[0].tokenizer
        if inherited and not settings.split_characters:
            return inherited
        return Tokenizer.build(settings.split_characters, version=settings.tokenizer_version)

    def read(self, rows: Iterable[InputRow], augment: Sequence[str]) -> None:
        """Cut the text into passages, augment them, and store them in the cache."""
        self._text.read(rows, augment)
        self.sources |= {
            "unlabelled data": digest(shard.name.encode() for shard in self._text.shards),
            "teachers": self._ensemble.identity,
            "temperature": self._temperature,
        }

    def sample(self) -> list[str]:
        """Return passages from all over the text that was read, which show its language."""
        shards = self._text.shards
        texts: list[str] = []
        stride = len(shards) // _SAMPLED_SHARDS + 1
        for shard in shards[::stride]:
            texts += [passage.text for passage in self._text.passages(shard)]
        return texts

    def teach(
        self,
        run: Run,
        start: EncoderStart | None,
        cells: Sequence[type],
        is_resumed: bool = False,
        new_phrases: Path | None = None,
    ) -> None:
        """Have the teachers label the text, and then train the student and save it.

        `new_phrases` is the file for what the student finds and any rules lack.
        """
        ensemble = self._ensemble
        text = self._text
        # Without a dev set, sample one from the text. With one, drop its duplicates from the text.
        if not self._dev:
            text.hold_out()
        elif duplicate_count := text.leave_out(self._dev):
            log.info(
                f"Left out {duplicate_count:,} passages of the text that are also in the dev set."
            )
        settings = cast(LabellingSettings, run.settings)
        set_class = RuleStudentSet if ensemble.has_only_rules else StudentSet
        data = set_class(
            text,
            self._task.encoded_data,
            self._gold,
            self._tokenizer,
            self._temperature,
            settings,
            start,
        )
        teachers_scores = self._label(is_resumed)
        data.plan()
        data.dev = self._dev or self._held_out_examples()
        teachers_scores |= self._measured_teachers(data.dev, settings)

        data.sources = self._origin(start)
        notices = list(start.encoder.notices) if start else []
        for teacher in ensemble.teachers:
            notices += teacher.notices
        distinct_notices = tuple(dict.fromkeys(notices))
        model = run.prepare(data, distinct_notices)
        if start:
            model = start.with_first_weights(model)

        model = run.train(model, data, cells)
        scores = dict(model.scores)
        if run.is_chief:
            student = runnable(model, cells)
            scores |= measure_student(student, data.dev)
            if ensemble.rules and new_phrases:
                ensemble.rules.write_new_phrases(student, text.originals(), new_phrases)
        run.save(replace(model, scores=scores | teachers_scores))

    def _label(self, is_resumed: bool) -> dict[str, float]:
        """Prepare the teachers and have them label the text. Return any figures that they give."""
        ensemble = self._ensemble
        scores: dict[str, float] = {}
        if self._corpus:
            for teacher in ensemble.teachers:
                scores |= teacher.prepare(self._corpus, self._dev)
        dev_passages = []
        if ensemble.is_remote:
            for example in self._dev:
                dev_passages += ensemble.soft_labels.passages_of(self._tokenizer, example)
        ensemble.label(self._cache, self._text.shards, dev_passages, is_resumed)
        return scores

    def _held_out_examples(self) -> list:
        """Return the held-out passages with the teachers' labels, to serve as the dev set."""
        ensemble = self._ensemble
        examples = []
        for passages, probabilities in self._text.held_out():
            if passages:
                examples += ensemble.soft_labels.examples(ensemble.labels, passages, probabilities)
        if not examples:
            raise DataError(
                "The teacher gave no usable answer for any of the text that was held out as the "
                "dev set: give more text, or give --dev."
            )
        log.info(f"Held out {len(examples):,} passages, with the teacher's labels, as the dev set.")
        return examples

    def _measured_teachers(self, dev: Sequence, settings: LabellingSettings) -> dict[str, float]:
        """Return the teachers' score and speed on dev. The cache keeps them for the next run."""
        ensemble = self._ensemble
        names = [teacher.cache_name for teacher in ensemble.teachers]
        tokenizer_inputs = (self.sources["data"], settings.split_characters)
        examples = [(example.text, example.hashed()) for example in dev]
        inputs = (_SCORING_VERSION, names, ensemble.identity, tokenizer_inputs, examples)
        cache_key = digest([ascii(inputs).encode()])
        measure = partial(measure_teachers, ensemble, self._tokenizer, dev, bool(self._dev))
        # A remote teacher may have answered more of the dev set since the last run.
        return measure() if ensemble.is_remote else self._cache.figures(cache_key, measure)

    def _origin(self, start: EncoderStart | None) -> dict[str, str]:
        """Describe the student's sources for its card, which must not show the user's folders."""
        word_count = sum(shard.words for shard in self._text.shards)
        names = []
        for teacher in self._ensemble.teachers:
            path = Path(teacher.name)
            names.append(path.name if path.exists() else teacher.name)
        sources = {"Started from": start.name} if start else {}
        return sources | {
            "Model-labelled text": f"{word_count:,} words, labelled by {' and '.join(names)}",
            "Dev set": "some of that text, so the score is agreement with its labels",
            **self._described,
        }


def _check_for_rules(settings: LabellingSettings, temperature: float) -> None:
    """Refuse what cannot work where most tags are unknown."""
    if getattr(settings, "head", "crf") != "crf":
        raise SettingsError("Only a CRF can learn from rules alone: leave --head out.")
    if temperature != 1:
        raise SettingsError("Rules give no probabilities to soften: leave --temperature out.")
