"""Reads `--types`: the labels that a student is to learn, each with an optional description."""

from collections.abc import Iterable, Mapping

from ner_app.errors import SettingsError
from ner_app.formats.corpus import quoted
from ner_app.formats.labels import label_key
from ner_app.text.schemes import OUTSIDE

Types = str | Iterable[str] | Mapping[str, str]


def read_types(types: Types | None) -> dict[str, str]:
    """Return each label's description, from `"A=what it is,B"`, a list of those, or a mapping."""
    if types is None:
        return {}
    if isinstance(types, Mapping):
        pairs = [(str(label), description or "") for label, description in types.items()]
    else:
        entries = _entries(types) if isinstance(types, str) else map(str, types)
        pairs = []
        for entry in entries:
            label, _, description = entry.partition("=")
            pairs.append((label, description))

    descriptions = {}
    keys = set()
    # Naming no type at all is refused like a blank one.
    for raw_label, description in pairs or [("", "")]:
        label = raw_label.strip()
        if not label or not label.isprintable() or label == OUTSIDE:
            raise SettingsError(
                f"--types cannot have the label {quoted(label)}: list names, as in "
                '"DRUG=a medicine\'s name,SYMPTOM".'
            )
        if label_key(label) in keys:
            raise SettingsError(f"--types lists {quoted(label)} twice: leave one out.")
        keys.add(label_key(label))
        descriptions[label] = " ".join(description.split())
    return descriptions


def _entries(text: str) -> list[str]:
    """Cut a list at its commas, except for those that lie inside a description."""
    entries: list[str] = []
    for piece in text.split(","):
        if entries and _continues(entries[-1], piece):
            entries[-1] += f",{piece}"
        elif piece.strip():
            entries.append(piece)
    return entries


def _continues(entry: str, piece: str) -> bool:
    """Say whether a piece is more of a description, as in `DRUG=a medicine, such as aspirin`."""
    label, has_description, _ = entry.partition("=")
    if not has_description or "=" in piece or not piece.startswith(" "):
        return False
    # One word alone is a label, unless its letter case sets it apart from the label before it.
    return len(piece.split()) > 1 or (label.isupper() and not piece.isupper())
