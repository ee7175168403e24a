"""A labelling project: which text each tab gets next, and what becomes of its answer.

Two tabs get different texts. An answer also names the version that it replaces, so one that was
made on an old view of a text is refused, and overwrites nothing (optimistic concurrency).
"""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from pathlib import Path

from ner_app.api.arguments import read_rules_for
from ner_app.errors import DataError, NerAppError, SettingsError, TrainingError, warn
from ner_app.formats.contract import ReadOptions
from ner_app.formats.corpus import listed, quoted
from ner_app.formats.inputs import open_inputs
from ner_app.labelling.answers import (
    LABELS,
    SKIPPED,
    Answers,
    Marks,
    entities_fault,
    marks_in,
    record_of,
    version_of,
)
from ner_app.labelling.label_set import TYPES, LabelSet
from ner_app.labelling.pool import SCORING_PERIOD, Entry, Pool, write_pool
from ner_app.labelling.retraining import Retraining
from ner_app.labelling.rounds import MODEL, Request, Setup
from ner_app.rules.matchers import VETO
from ner_app.rules.rule_set import RuleSet
from ner_app.runtime.predictor import Record
from ner_app.system import exclusive, refuse_input
from ner_app.system.stopping import scratch_path
from ner_app.tasks import get_task
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer

_TASKS = ("ner", "sentiment")
# A tab is closed without notice, so only this many of the latest keep their text from the others.
_MOST_TABS = 16
# Until there is a model, the next text is the first with a rule's match among this many.
_SEARCHED_FOR_A_MATCH = 100


class StaleAnswer(NerAppError):
    """The text has been answered otherwise since the page was given it."""


@contextmanager
def open_project(
    task_name: str,
    source: str,
    folder: Path,
    types: Sequence[str] = (),
    rules: Sequence[str] = (),
    from_model: str | None = None,
    reading: ReadOptions | None = None,
) -> Iterator["Project"]:
    """Begin a project in a folder, or go on with the one that it holds. It retrains meanwhile."""
    task = get_task(task_name).name
    if task not in _TASKS:
        raise SettingsError(f"label is for ner and classification, not {task_name}.")
    rule_set = read_rules_for(task, list(rules), None) if rules else None
    if (folder / MODEL).exists() and not (folder / TYPES).exists():
        raise SettingsError(
            f"{folder} holds a model that `label` did not make: give another --out."
        )

    with ExitStack() as resources:
        with open_inputs(source, reading) as rows:
            for name in (LABELS, SKIPPED, TYPES):
                refuse_input(folder / name)
            try:
                resources.enter_context(exclusive(folder / MODEL))
            except TrainingError:
                raise SettingsError(
                    f"Another command is writing to {folder}: use its page, or give another --out."
                ) from None
            label_set = LabelSet(folder, task)
            answers = Answers(folder, label_set.has_entities)
            _choose_types(label_set, types, answers, rule_set)
            pool_path = resources.enter_context(scratch_path("pool", folder))
            write_pool(rows, pool_path)
        pool = resources.enter_context(closing(Pool(pool_path)))
        if not pool.size:
            raise DataError(f"{source} has no text to label: give a file with a text on each line.")

        project = Project(
            Setup(task, folder, pool_path, from_model), pool, answers, label_set, rule_set
        )
        resources.callback(project.retraining.stop)
        project.retraining.start()
        label_set.save()
        yield project


def _choose_types(
    label_set: LabelSet, asked: Sequence[str], answers: Answers, rules: RuleSet | None
) -> None:
    """Add the types that were asked for, and those that the answers use."""
    label_set.add(asked)
    label_set.add(_label_counts(answers))
    if not label_set.names:
        raise SettingsError("There are no types yet: name them, as in --types DRUG,SYMPTOM.")
    unused = [label for label in rules.labels if not label_set.find(label)] if rules else []
    if unused:
        warn(f"The rules for {listed(unused)} fill in nothing until you add those types.")


def _label_counts(answers: Answers) -> Counter[str]:
    records = answers.labelled.records.values()
    return Counter(mark.label for record in records for mark in marks_in(record))


class Project:
    """What the page's routes call. Each text is given as a *view*, which `view` describes."""

    def __init__(
        self, setup: Setup, pool: Pool, answers: Answers, label_set: LabelSet, rules: RuleSet | None
    ) -> None:
        self.retraining = Retraining(setup, self._snapshot)
        self.pool = pool
        self.answers = answers
        self.label_set = label_set
        self._rules = rules
        self._tokenizer = Tokenizer.build()
        self._key_of_tab: dict[str, str] = {}
        self._lock = threading.RLock()

    # Giving out texts

    def next_view(self, tab: str, wanted: str | None = None) -> Record | None:
        """Return the tab's text if that has no answer yet, or else the next one, if any is left.

        `wanted` is the text that the tab was showing, which a restarted server has forgotten.
        """
        with self._current_answers():
            own_key = self._key_of_tab.pop(tab, None)
            in_other_tabs = set(self._key_of_tab.values())
            held = [key for key in (wanted, own_key) if key and self.pool.text(key)]
            free = (key for key in chain(held, self._in_order()) if key not in in_other_tabs)
            # When nothing else is left, another tab's text is given too, as that tab may be closed.
            keys = chain(free, in_other_tabs)
            key = next((key for key in keys if key not in self.answers), None)
            if key is None:
                return None
            self._hold(tab, key)
            return self.view(key)

    def view(self, key: str) -> Record:
        """Return a text with its tokens, and with its answer or else the model's and the rules'."""
        with self._current_answers():
            text = self._text(key)
            answer = self.answers.get(key)
            is_labelled = key in self.answers.labelled.records
            marks = marks_in(answer) if answer and is_labelled else self._proposal(key, text)
            tokens = self._tokenizer.split([text])
            return {
                "key": key,
                "text": text,
                "tokens": list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True)),
                "marks": [mark._asdict() for mark in self._under_our_types(marks)],
                "version": version_of(answer) if answer else None,
                "skipped": bool(answer) and not is_labelled,
                "scoring": self._is_for_scoring(key),
            }

    def _hold(self, tab: str, key: str) -> None:
        self._key_of_tab[tab] = key
        if len(self._key_of_tab) > _MOST_TABS:
            del self._key_of_tab[next(iter(self._key_of_tab))]

    def _in_order(self) -> Iterator[str]:
        """Yield the keys in the order in which they are to be labelled, answered or not."""
        labelled = self.answers.labelled.records
        scoring_count = sum(bool(record.get("scoring")) for record in labelled.values())
        # Labels that were brought from elsewhere have no time, and call for no texts for scoring.
        answered_here = sum("time" in record for record in labelled.values())
        if scoring_count < (answered_here + 1) // SCORING_PERIOD:
            yield from self.pool.scoring_keys

        yield from self.retraining.outcome.chosen
        unanswered = (entry for entry in self.pool.training_texts() if entry[0] not in self.answers)
        if self._rules:
            # Where entities are rare, random texts would take long to give the first model any.
            searched = list(islice(unanswered, _SEARCHED_FOR_A_MATCH))
            yield from self._keys_with_a_match(searched)
            unanswered = (entry for entry in chain(searched, unanswered))
        yield from (key for key, _ in unanswered)
        yield from self.pool.scoring_keys

    def _keys_with_a_match(self, entries: Iterable[Entry]) -> Iterator[str]:
        for key, text in entries:
            if self._under_our_types(self._matches(text)):
                yield key

    def _text(self, key: str) -> str:
        answer = self.answers.get(key)
        text = answer["text"] if answer else self.pool.text(key)
        if text is None:
            raise StaleAnswer("This text is no longer among those to label.")
        return text

    def _is_for_scoring(self, key: str) -> bool:
        # A labelled text keeps its part, even if the pool has changed since.
        if record := self.answers.labelled.records.get(key):
            return bool(record.get("scoring"))
        return self.pool.is_for_scoring(key)

    def _proposal(self, key: str, text: str) -> Marks:
        """Return the model's marks and the rules' matches. Where they overlap, a rule wins."""
        outcome = self.retraining.outcome
        predicted = outcome.chosen.get(key) or outcome.scoring.get(key, [])
        matches = [
            match
            for match in self._matches(text)
            if match.label == VETO or self.label_set.find(match.label)
        ]
        kept = [
            mark
            for mark in predicted
            if not any(mark.start < match.end and match.start < mark.end for match in matches)
        ]
        return sorted([*kept, *matches])

    def _matches(self, text: str) -> Marks:
        if not self._rules:
            return []
        (matches,) = self._rules.find([text], self._tokenizer.split([text]))
        return [Span(match.start, match.end, match.label) for match in matches]

    def _under_our_types(self, marks: Marks) -> Marks:
        """Keep the marks whose label is among the types, spelt as it is there."""
        renamed = [mark._replace(label=self.label_set.find(mark.label) or "") for mark in marks]
        return [mark for mark in renamed if mark.label]

    # Taking answers

    def answer(self, key: str, marks: Marks | None, replaces: str | None) -> str:
        """Store a text's marks, or with None that it was skipped. Return the answer's version."""
        with self._current_answers():
            text = self._text(key)
            old = self.answers.get(key)
            was_labelled = key in self.answers.labelled.records
            if marks is not None:
                marks = self._checked(marks, text)
            old_marks = sorted(marks_in(old)) if old and was_labelled else None
            # A page that never got its reply sends the same answer again, which changes nothing.
            if old and marks == old_marks:
                return version_of(old)
            self._check_version(old, replaces)

            if marks is None:
                self.answers.skip(key, text)
            else:
                record = record_of(text, marks, self.label_set.has_entities)
                self.answers.label(key, {**record, "scoring": self._is_for_scoring(key)})
            if marks is not None or was_labelled:
                self.retraining.note_change()
            return version_of(self.answers.get(key) or {})

    def take_back(self, tab: str, key: str, version: str) -> Record:
        """Remove a text's answer, and give the tab that text again with the marks that it had."""
        with self._current_answers():
            view = self.view(key)
            if key in self.answers:
                if self.pool.text(key) is None:
                    raise DataError(
                        "This text is not in the file of texts, so it can only be edited."
                    )
                self._check_version(self.answers.get(key), version)
                self.answers.remove(key)
                if not view["skipped"]:
                    self.retraining.note_change()
            self._hold(tab, key)
            return {**view, "version": None, "skipped": False}

    def add_type(self, name: str) -> str:
        """Add a type, unless it is there already. Return its name as the page shows it."""
        with self._lock:
            self.label_set.add([name])
            self.label_set.save()
            return self.label_set.find(name) or name

    def _checked(self, marks: Marks, text: str) -> Marks:
        for mark in marks:
            if mark.label not in self.label_set.names:
                raise DataError(f"{quoted(mark.label)} is not among the types: add it first.")
        if self.label_set.has_entities:
            if fault := entities_fault(marks, text):
                raise DataError(f"This answer cannot be saved: {fault}.")
        elif [(mark.start, mark.end) for mark in marks] != [(0, 0)]:
            raise DataError("A text needs exactly one class.")
        return sorted(marks)

    @staticmethod
    def _check_version(old: Record | None, expected: str | None) -> None:
        if old and version_of(old) != expected:
            raise StaleAnswer("This text was answered in another tab, and that answer is kept.")

    # The state of the whole

    def summary(self) -> Record:
        """Return the types, the counts, the curve, and what the child is doing."""
        with self._current_answers():
            counts = Counter[str]()
            for label, count in _label_counts(self.answers).items():
                counts[self.label_set.find(label) or label] += count
            retraining = self.retraining
            # The state is read first, so that `idle` never comes with an older round's outcome.
            state = retraining.state
            return {
                "has_entities": self.label_set.has_entities,
                "types": [{"name": name, "count": counts[name]} for name in self.label_set.names],
                "texts": self.pool.size,
                "labelled": len(self.answers.labelled.records),
                "skipped": len(self.answers.skipped.records),
                "training": state,
                "has_model": retraining.outcome.has_model,
                "round_seconds": retraining.seconds,
                "failure": retraining.failure,
                "curve": [point._asdict() for point in retraining.outcome.curve],
            }

    def earlier(self, search: str, count: int) -> list[Record]:
        """List the latest answers whose text holds `search`, or that have a type of that name."""
        with self._current_answers():
            wanted_type = self.label_set.find(search)
            found: list[Record] = []
            for key, record in self.answers.newest_first():
                marks = marks_in(record)
                has_type = any(mark.label == wanted_type for mark in marks)
                if has_type or search.casefold() in record["text"].casefold():
                    found.append(
                        {
                            "key": key,
                            "text": record["text"],
                            "marks": [mark._asdict() for mark in marks],
                            "version": version_of(record),
                            "skipped": key not in self.answers.labelled.records,
                        }
                    )
                if len(found) == count:
                    break
            return found

    def _snapshot(self) -> Request:
        with self._lock:
            return Request(dict(self.answers.labelled.records), self.answers.keys())

    @contextmanager
    def _current_answers(self) -> Iterator[None]:
        """Hold the lock, after taking in any edit that was made to the files by other means."""
        with self._lock:
            if self.answers.refresh():
                self.label_set.add(_label_counts(self.answers))
                self.retraining.note_change()
            yield
