"""A folder's task and its types, which are the labels that the page offers."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path

from ner_app.api.loading import read
from ner_app.errors import DataError, SettingsError
from ner_app.formats.corpus import quoted
from ner_app.formats.labels import label_key, labels_of
from ner_app.labelling.answers import record_of
from ner_app.rules.matchers import VETO
from ner_app.system import replacing
from ner_app.text.spans import Span

TYPES = "types.json"
_LONGEST_NAME = 60
_MOST_TYPES = 200


class LabelSet:
    """The types in the order in which they were added, so that each keeps its key on the page."""

    def __init__(self, folder: Path, task: str) -> None:
        self.task = task
        self.has_entities = task == "ner"
        self.names: list[str] = []
        self._path = folder / TYPES
        if not self._path.exists():
            return
        try:
            stored = json.loads(self._path.read_bytes())
            stored_task = stored["task"]
            self.names = [str(name) for name in stored["types"]]
        except (ValueError, KeyError, TypeError):
            raise DataError(f"{self._path} is damaged: remove it, and give --types.") from None
        if stored_task != task:
            raise SettingsError(
                f"{folder} holds labels for {stored_task}: give that task, or another --out."
            )

    def find(self, name: str) -> str | None:
        """Return the type of this name. As in `train`, letter case makes no difference."""
        return next((known for known in self.names if label_key(known) == label_key(name)), None)

    def add(self, names: Iterable[str]) -> None:
        """Add those of the names that are new, in memory. `save` writes them."""
        for name in names:
            name = " ".join(name.split())
            if not self.find(name):
                self._check(name)
                self.names.append(name)

    def save(self) -> None:
        content = json.dumps({"task": self.task, "types": self.names}, ensure_ascii=False)
        with replacing(self._path) as new:
            new.write_text(content + "\n", "utf-8")

    def _check(self, name: str) -> None:
        if len(self.names) >= _MOST_TYPES:
            raise SettingsError(f"There are {_MOST_TYPES} types already, which is the limit.")
        if not 0 < len(name) <= _LONGEST_NAME:
            raise SettingsError(f"A type's name needs 1 to {_LONGEST_NAME} characters.")
        if self.has_entities and name == VETO:
            raise SettingsError(
                f"{VETO!r} stands for no entity, which needs no type: leave it out."
            )
        if not self._is_read_back(name):
            raise SettingsError(
                f"`train` would not read {quoted(name)} as one label of that name: choose another."
            )

    def _is_read_back(self, name: str) -> bool:
        """Try the name on the reader, to which `a|b` is two classes and `1.0` is `1`."""
        record = record_of("word", [Span(0, 4, name)], self.has_entities)
        try:
            with warnings.catch_warnings(action="ignore"):
                examples = read(self.task, [record]).examples
        except DataError:
            return False
        return [label for label, _ in labels_of(examples)] == [name]
