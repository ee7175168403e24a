"""The answers so far, which are on disk before any call here returns.

`labels.jsonl` has one ordinary record for each labelled text and nothing else, so that `train`
reads it as it is. Skipped texts lie beside it, in `skipped.jsonl`. A new answer is appended. To
change or undo one, its file is written anew and renamed into place.
"""

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from ner_app.errors import DataError, warn
from ner_app.formats.writing import to_json
from ner_app.labelling.pool import key_of
from ner_app.runtime.predictor import Record
from ner_app.system import replacing
from ner_app.text.spans import Span

LABELS = "labels.jsonl"
SKIPPED = "skipped.jsonl"

#: What is said of a text. A class is a single mark that covers no characters.
Marks = list[Span]


def class_marks(label: str) -> Marks:
    return [Span(0, 0, label)]


def marks_in(record: Record) -> Marks:
    """Return the entities or the class of a record, be it an answer or a model's result."""
    if "entities" in record:
        return [Span(mark["start"], mark["end"], mark["label"]) for mark in record["entities"]]
    return class_marks(record["label"]) if record.get("label") else []


def record_of(text: str, marks: Marks, has_entities: bool) -> Record:
    """Return the record of a text with these marks, as `convert --to jsonl` would write it."""
    if not has_entities:
        return {"text": text, "label": marks[0].label}
    entities = [{**mark._asdict(), "text": text[mark.start : mark.end]} for mark in marks]
    return {"text": text, "entities": entities}


class RecordFile:
    """A file of JSON lines, with its records in memory by the key of their text.

    Args:
        fault_of: Says what is wrong with a record that the file holds, or gives "".
    """

    def __init__(self, path: Path, fault_of: Callable[[Record], str]) -> None:
        self.path = path
        self.records: dict[str, Record] = {}
        self._fault_of = fault_of
        # A user's own lines may repeat a text, and rewriting the file must keep them all.
        self._lines: list[tuple[str, bytes]] = []
        self._known_status: tuple[int, ...] = ()
        self.refresh()

    def refresh(self) -> bool:
        """Read the file again if something else has changed it, and say whether it had."""
        if self._status() == self._known_status:
            return False
        content = self.path.read_bytes() if self.path.exists() else b""
        lines = content.splitlines()
        lacks_line_end = bool(content) and not content.endswith(b"\n")
        if lacks_line_end and _is_cut_off(lines[-1]):
            warn(f"{self.path}:{len(lines)}: this answer was cut off, so it is dropped.")
            lines.pop()

        records = {}
        keyed_lines = []
        for number, line in enumerate(lines, 1):
            if line.strip():
                record = self._parsed(line, number)
                key = key_of(record["text"])
                records[key] = record
                keyed_lines.append((key, line + b"\n"))
        self.records = records
        self._lines = keyed_lines
        self._known_status = self._status()
        if lacks_line_end:  # The next answer must not join the last line.
            self._rewrite(keyed_lines)
        return True

    def put(self, key: str, record: Record) -> None:
        """Store a record as the last line, in place of any earlier one for its text."""
        line = to_json(record).encode(errors="replace") + b"\n"
        if key in self.records or not self._lines:
            self._rewrite([*self._lines_without(key), (key, line)])
        else:
            self._append(key, line)
        self.records.pop(key, None)  # This keeps the records in the order of their lines.
        self.records[key] = record

    def remove(self, key: str) -> None:
        if key in self.records:
            self._rewrite(self._lines_without(key))
            del self.records[key]

    def _lines_without(self, key: str) -> list[tuple[str, bytes]]:
        return [(other_key, line) for other_key, line in self._lines if other_key != key]

    def _append(self, key: str, line: bytes) -> None:
        size = self.path.stat().st_size
        try:
            with self.path.open("ab") as file:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError:  # A full disk may have taken half of the line.
            os.truncate(self.path, size)
            raise
        self._lines.append((key, line))
        self._known_status = self._status()

    def _rewrite(self, lines: list[tuple[str, bytes]]) -> None:
        with replacing(self.path) as new:
            new.write_bytes(b"".join(line for _, line in lines))
        self._lines = lines
        self._known_status = self._status()

    def _status(self) -> tuple[int, ...]:
        if not self.path.exists():
            return ()
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _parsed(self, line: bytes, number: int) -> Record:
        try:
            record = json.loads(line)
        except ValueError:
            fault = "this is not JSON in UTF-8"
        else:
            has_text = isinstance(record, dict) and isinstance(record.get("text"), str)
            fault = self._fault_of(record) if has_text else "this record has no `text`"
        if fault:
            raise DataError(f"{self.path}:{number}: {fault}. Mend the line, or remove it.")
        return record


def _is_cut_off(line: bytes) -> bool:
    """Say whether this is the start of a record that lacks its end, as a power cut may leave."""
    try:
        json.loads(line)
    except ValueError:
        # Each of our own records ends with its time. One that has it was spoilt in another way.
        return line.startswith(b'{"text"') and not line.rstrip().endswith(b'+00:00"}')
    return False


class Answers:
    """The labelled and the skipped texts of a folder."""

    def __init__(self, folder: Path, has_entities: bool) -> None:
        self.labelled = RecordFile(folder / LABELS, _entity_fault if has_entities else _class_fault)
        self.skipped = RecordFile(folder / SKIPPED, lambda record: "")

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> Record | None:
        # A kill can leave a text in both files, and then its labels count.
        return self.labelled.records.get(key) or self.skipped.records.get(key)

    def keys(self) -> set[str]:
        return self.labelled.records.keys() | self.skipped.records.keys()

    def newest_first(self) -> list[tuple[str, Record]]:
        answers = list((self.skipped.records | self.labelled.records).items())
        answers.sort(key=lambda answer: version_of(answer[1]))
        return answers[::-1]

    def refresh(self) -> bool:
        """Take in any edits that were made to the files, and say whether the labels changed."""
        self.skipped.refresh()
        return self.labelled.refresh()

    def label(self, key: str, record: Record) -> None:
        self.labelled.put(key, _timed(record))
        self.skipped.remove(key)

    def skip(self, key: str, text: str) -> None:
        self.skipped.put(key, _timed({"text": text}))
        self.labelled.remove(key)

    def remove(self, key: str) -> None:
        self.skipped.remove(key)
        self.labelled.remove(key)


def version_of(record: Record) -> str:
    """Return what tells an answer from any other answer to the same text."""
    return str(record.get("time", ""))


def _timed(record: Record) -> Record:
    return {**record, "time": datetime.now(UTC).isoformat(timespec="microseconds")}


def _class_fault(record: Record) -> str:
    if "entities" in record or not (isinstance(record.get("label"), str) and record["label"]):
        return "a class needs a `label` that is a string, and no `entities`"
    return ""


def _entity_fault(record: Record) -> str:
    try:
        marks = marks_in({"entities": record["entities"]})
    except (KeyError, TypeError):
        return "this record needs `entities`, each with a `start`, an `end` and a `label`"
    return entities_fault(marks, record["text"])


def entities_fault(marks: Marks, text: str) -> str:
    """Say why these cannot be the text's entities, or give "" if they can."""
    for start, end, label in marks:
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(label, str)):
            return "an entity's `start` and `end` must be whole numbers, and its `label` a string"
    previous_end = 0
    for start, end, _ in sorted(marks):
        if not 0 <= start < end <= len(text):
            return f"the entity from {start} to {end} is not inside the text"
        if start < previous_end:
            return f"the entity from {start} to {end} overlaps another"
        previous_end = end
    return ""
