"""A language model as a teacher. It is asked about one text at a time, and answers in JSON.

A reply that cannot be trusted is never read as "no entity". Its text is left out of training.
"""

import json
import logging
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ner_app.distillation.chat_server import ChatServer, Failure, Prompt, Replies, Reply
from ner_app.distillation.passages import Passage, text_key
from ner_app.distillation.teachers import CHAT_PREFIX, Teacher, TeacherOptions
from ner_app.errors import SettingsError, TrainingError, warn
from ner_app.formats.corpus import quoted
from ner_app.formats.labels import label_key
from ner_app.store.model import digest
from ner_app.task import LabellingTask
from ner_app.training.progress import showing_bar
from ner_app.training.workers import place_in_cluster

log = logging.getLogger(__name__)
# The prompt has this many gold examples, or more if it takes more to show every label.
_PROMPT_EXAMPLES = 6
_MOST_PROMPT_EXAMPLES = 12
# Every request pays for the examples, so a longer text is not used as one.
_LONGEST_EXAMPLE = 600
# The run stops if none of this many first texts gets a usable reply.
_TRIAL_TEXTS = 40
# It also stops if the server fails on this many texts in a row.
_MOST_FAILURES_IN_A_ROW = 8
# A server that ignores the schema may let the model put its JSON in a block of Markdown code.
_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
GARBLED = "garbled"


class BadReply(Exception):
    """A reply that must not be learned from. The message says what kind of fault it has."""


class Question(ABC):
    """What a language model is asked for one task, and how its answer is read.

    `types` has each label's description, which may be empty.
    """

    def __init__(self, types: Mapping[str, str]) -> None:
        self.types = types
        self.labels = tuple(sorted(types))
        self._labels_by_key = {label_key(label): label for label in types}

    @abstractmethod
    def instructions(self) -> str:
        """Return the system message."""

    @abstractmethod
    def schema(self) -> dict[str, object]:
        """Return the JSON Schema of an answer."""

    @abstractmethod
    def answer(self, example: Any) -> dict[str, object]:
        """Return the right answer for a gold example."""

    @abstractmethod
    def probabilities(self, answer: dict[str, Any], passage: Passage) -> np.ndarray:
        """Turn an answer into the passage's `[rows, columns]`, or raise `BadReply`."""

    def listed_types(self) -> str:
        """Give each label a line, with its description."""
        lines = []
        for label, description in self.types.items():
            lines.append(f"- {label}: {description}" if description else f"- {label}")
        return "\n".join(lines)

    def label_schema(self) -> dict[str, object]:
        return {"type": "string", "enum": list(self.types)}

    def known_label(self, label: object) -> str:
        """Return a label from an answer as the user spelt it."""
        # A class such as "5" may come back as a number.
        if not isinstance(label, str | int):
            raise BadReply(GARBLED)
        if label_key(str(label)) not in self._labels_by_key:
            raise BadReply("with a label that was not asked for")
        return self._labels_by_key[label_key(str(label))]


def object_schema(**properties: object) -> dict[str, object]:
    """Describe a JSON object. OpenAI's strict mode needs every key required, and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class ChatTeacher(Teacher):
    """A model on a server. `fetch` sends the requests, and a call only reads their replies."""

    is_remote = True
    size = 0

    def __init__(self, task: LabellingTask, name: str, options: TeacherOptions) -> None:
        self.name = name
        soft_labels = task.soft_labels()
        model = name.removeprefix(CHAT_PREFIX).strip()
        if soft_labels.question is None:
            raise SettingsError(f"A language model cannot teach {task.name}: give another teacher.")
        if not model:
            raise SettingsError(f"The teacher {name} names no model: write {CHAT_PREFIX}MODEL.")
        _, worker_count = place_in_cluster()
        if worker_count > 1:
            raise SettingsError(
                f"Every worker would pay {name} for the same texts: run without TF_CONFIG."
            )

        self._question: Question = soft_labels.question(_types(options))
        self.labels = self._question.labels
        self._column_count = len(soft_labels.columns(self.labels))
        self._is_tagger = task.head.level != "text"
        self._server = ChatServer(options.requests, options.timeout)
        self.examples = _prompt_examples(options)
        self._prompt = Prompt(model, self._first_messages(), self._question.schema())
        self.fingerprint = digest([json.dumps([self._server.address, self._prompt]).encode()])
        self._replies = Replies(options.cache / f"teacher-{self.fingerprint}" / "replies.jsonl")

    def _first_messages(self) -> list[dict[str, str]]:
        """Return the instructions, and then each example as a question and its answer."""
        messages = [{"role": "system", "content": self._question.instructions()}]
        for example in self.examples:
            answer = json.dumps(self._question.answer(example), ensure_ascii=False)
            messages.append({"role": "user", "content": example.text})
            messages.append({"role": "assistant", "content": answer})
        return messages

    def fetch(self, passages: Iterable[Passage]) -> None:
        by_text = {passage.text: passage for passage in passages}
        texts = list(by_text)
        self._announce(texts)
        tally = _Tally(self.name, self._server.address, self._replies)
        outcomes = self._server.ask(self._prompt, texts, self._replies)
        with closing(outcomes), showing_bar("Asking", len(texts), "texts") as bar:
            for text, outcome in zip(texts, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    tally.add_failure(outcome)
                else:
                    tally.add_reply(outcome, self._fault(outcome, by_text[text]))
                bar.reach(tally.total)
        tally.report()

    def _announce(self, texts: Sequence[str]) -> None:
        new_count = sum(self._replies.get(text) is None for text in texts)
        examples = f", each with {len(self.examples)} of the gold examples" if self.examples else ""
        log.info(
            f"Sending {new_count:,} texts to {self._server.address} for {self._prompt.model}"
            f"{examples}. The cache has replies for {len(texts) - new_count:,} more."
        )

    def _fault(self, reply: Reply, passage: Passage) -> str | None:
        """Say what is wrong with a reply, if anything."""
        try:
            self._read(reply, passage)
        except BadReply as fault:
            return str(fault)
        return None

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        by_passage = []
        for passage in passages:
            try:
                by_passage.append(self._read(self._replies.get(passage.text), passage))
            except BadReply:
                row_count = len(passage.words) if self._is_tagger else 1
                by_passage.append(np.full((row_count, self._column_count), np.nan, np.float32))
        return np.concatenate(by_passage)

    def _read(self, reply: Reply | None, passage: Passage) -> np.ndarray:
        if reply is None:
            raise BadReply("unanswered")
        if reply.finish_reason == "length":
            raise BadReply("cut off")
        if reply.finish_reason in ("refusal", "content_filter"):
            raise BadReply("refused")
        content = reply.content.strip()
        if code_block := _CODE_BLOCK.fullmatch(content):
            content = code_block[1]
        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            raise BadReply(GARBLED) from None
        if not isinstance(answer, dict):
            raise BadReply(GARBLED)
        return self._question.probabilities(answer, passage)


class _Tally:
    """Counts the outcomes of requests, and stops a run that would only waste time or money."""

    def __init__(self, name: str, address: str, replies: Replies) -> None:
        self.total = 0
        self._teacher = f"{name} at {address}"
        self._replies = replies
        self._faults = Counter[str]()
        self._latest_fault = ""
        self._failures_in_a_row = 0

    def add_reply(self, reply: Reply, fault: str | None) -> None:
        self._failures_in_a_row = 0
        self._add(fault, quoted(reply.content, 80))

    def add_failure(self, failure: Failure) -> None:
        self._failures_in_a_row = 0 if failure.is_rejection else self._failures_in_a_row + 1
        if self._failures_in_a_row == _MOST_FAILURES_IN_A_ROW:
            raise TrainingError(
                f"{self._teacher} failed on {self._failures_in_a_row} texts in a row "
                f"({failure.cause}). Check the server and OPENAI_BASE_URL, and repeat the "
                "command. The cache keeps the replies so far."
            )
        self._add("rejected by the server" if failure.is_rejection else "unanswered", failure.cause)

    def _add(self, fault: str | None, details: str) -> None:
        self.total += 1
        if fault:
            self._faults[fault] += 1
            self._latest_fault = f"The last such reply: {details}."
        if self.total == _TRIAL_TEXTS:
            self._check_some_are_usable()

    def _check_some_are_usable(self) -> None:
        if self._faults.total() < self.total:
            return
        remedy = "Check that the server takes a JSON schema, or give a larger model."
        if self._replies.path.exists():
            remedy += f" To ask this one again, delete {self._replies.path}."
        raise TrainingError(
            f"{self._teacher} gave no usable reply to the first {self.total:,} texts: "
            f"{self._described_faults()} {remedy}"
        )

    def _described_faults(self) -> str:
        counts = ", ".join(f"{count:,} {fault}" for fault, count in self._faults.most_common())
        return f"{counts}. {self._latest_fault}"

    def report(self) -> None:
        """Warn of the texts that are left out, once all have been asked about."""
        if self._faults:
            self._check_some_are_usable()
            warn(
                f"Left out {self._faults.total():,} of {self.total:,} texts for the teacher's "
                f"replies: {self._described_faults()}"
            )


def _types(options: TeacherOptions) -> Mapping[str, str]:
    """Return the labels to ask for, with their descriptions. By default they are the gold's."""
    if options.types:
        return options.types
    if not options.gold:
        raise SettingsError(
            "A language model must be told what to look for: give --gold, or --types, as in "
            '--types "DRUG=a medicine\'s name,SYMPTOM".'
        )
    labels = {label for example in options.gold.examples for label in example.labels()}
    return dict.fromkeys(sorted(labels), "")


def _prompt_examples(options: TeacherOptions) -> list:
    """Choose a few gold examples that show as many of the labels as they can.

    The run's seed plays no part, so that runs with other seeds can share the cached replies.
    """
    if not options.gold:
        return []
    dev_keys = {text_key(example.text) for example in options.dev.examples} if options.dev else ()
    by_key = {}
    for example in options.gold.examples:
        key = text_key(example.text)
        if len(example.text) <= _LONGEST_EXAMPLE and key not in dev_keys:
            by_key[key] = example
    # Keys are hashes, so this order is random.
    candidates = [by_key[key] for key in sorted(by_key)]

    chosen: list = []
    others = []
    shown_labels: set[str] = set()
    for example in candidates:
        labels = set(example.labels())
        if labels - shown_labels and len(chosen) < _MOST_PROMPT_EXAMPLES:
            chosen.append(example)
            shown_labels |= labels
        else:
            others.append(example)
    return chosen + others[: max(_PROMPT_EXAMPLES - len(chosen), 0)]
