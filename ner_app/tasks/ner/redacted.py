"""A text after redaction, the placeholders in it, and the mapping that puts the details back."""

import hashlib
import hmac
import json
import os
import re
import secrets
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from ner_app.display.passages import Passage, with_spans
from ner_app.errors import DataError, warn
from ner_app.rules.matchers import Match, phrase_key
from ner_app.rules.normalising import LINE_BREAK, plain_spelling
from ner_app.runtime.predictor import Record, Result
from ner_app.system import expand_path, replacing
from ner_app.tasks.ner.people import Name, People, name_of, title_at
from ner_app.text.spans import Offsets, Span, cut_tokens

STYLES = ("label", "numbered", "mask", "hash")
KEY_VARIABLE = "NER_APP_HASH_KEY"

_HASH_DIGITS = 16  # With 64 bits, two of a million people share a hash once in 37 million runs.
_CASE_SENSITIVE_LABELS = ("SECRET", "URL")
_MAPPING_FORMAT = 1
_LOCK_SECONDS = 60
# This matches a placeholder that ends in a number or a hash, such as `[PER_1]`. A language model
# may escape it for Markdown or leave its brackets out, so `\[PER\_1\]` and `PER_1` also match.
_PLACEHOLDER = re.compile(
    r"\\?\[(?P<bracketed>[^\[\]\n]{1,80}_(?:[0-9a-f]{16}|\d{1,12}))\\?\]"
    r"|\b(?P<bare>[A-Z][A-Z_]{0,40}_(?:[0-9a-f]{16}|\d{1,12}))\b"
)


def _start_of(offsets: tuple[int, int]) -> int:
    return offsets[0]


@dataclass(slots=True)
class Redacted(Result):
    """The new text, and the place and label of each placeholder in it.

    It holds nothing of what was removed but its length.
    """

    text: str
    placeholders: list[Span]
    tokens: Offsets | None = None  # only when the source was tokenised
    warnings: list[str] = field(default_factory=list)
    _removed: Offsets = field(default=(), repr=False, compare=False)  # places in the old text

    @classmethod
    def of(cls, text: str, removed: Sequence[Match], marks: Sequence[str]) -> "Redacted":
        """Replace each span in `removed`, which is sorted, by its string in `marks`."""
        parts: list[str] = []
        spans = []
        copied_until = 0
        growth = 0  # This is how much longer the new text is than the old, so far.
        for match, mark in zip(removed, marks, strict=True):
            parts += [text[copied_until : match.start], mark]
            start = match.start + growth
            spans.append(Span(start, start + len(mark), match.label))
            copied_until = match.end
            growth = spans[-1].end - match.end
        parts.append(text[copied_until:])
        return cls("".join(parts), spans, _removed=[(match.start, match.end) for match in removed])

    def moved_tokens(self, tokens: Offsets | None) -> Offsets | None:
        """Return tokens of the old text as tokens of the new. A placeholder is one token."""
        if not tokens:
            return tokens
        return sorted({self._moved(*token) for token in cut_tokens(tokens, self._removed)})

    def _moved(self, start: int, end: int) -> tuple[int, int]:
        """Return where a stretch of the old text now is, with any placeholder that it runs into."""
        # Find the last removed span that starts at or before `start`.
        first = bisect_right(self._removed, start, key=_start_of) - 1
        if first >= 0:
            _, removed_end = self._removed[first]
            distance = start - removed_end
            placeholder = self.placeholders[first]
            start = placeholder.end + distance if distance >= 0 else placeholder.start
        return start, self._moved_end(end)

    def _moved_end(self, end: int) -> int:
        """Map an end offset to the new text. Inside a detail, give its placeholder's end."""
        last = bisect_left(self._removed, end, key=_start_of) - 1
        if last < 0:
            return end
        _, removed_end = self._removed[last]
        return self.placeholders[last].end + max(0, end - removed_end)

    def part(self, start: int, end: int) -> str:
        """Return the redacted form of the old text from `start` to `end`."""
        return self.text[slice(*self._moved(start, end))] if start < end else ""

    def split(self, lengths: Sequence[int]) -> list[str]:
        """Cut the old text into consecutive runs of these lengths, and return each redacted.

        A detail that lay across several runs leaves its placeholder in the first of them.
        """
        edges = [0, *map(self._moved_end, accumulate(lengths))]
        return [self.text[start:end] for start, end in pairwise(edges)]

    def line(self, start: int, end: int) -> "Redacted":
        """Return the result for one line of the old text. No placeholder runs over a line's end."""
        first = bisect_left(self._removed, start, key=_start_of)
        last = bisect_left(self._removed, end, key=_start_of)
        new_start = self._moved_end(start)
        spans = [
            Span(span.start - new_start, span.end - new_start, span.label)
            for span in self.placeholders[first:last]
        ]
        removed = [
            (old_start - start, old_end - start) for old_start, old_end in self._removed[first:last]
        ]
        warnings = list(self.warnings) if spans else []
        return Redacted(self.text[new_start : self._moved_end(end)], spans, None, warnings, removed)

    def to_record(self) -> Record:
        """Return the record that `redact --format jsonl` writes."""
        record: Record = {"text": self.text}
        if self.tokens is not None:
            record["tokens"] = [self.text[start:end] for start, end in self.tokens]
        record["entities"] = [
            {"start": start, "end": end, "label": label, "text": self.text[start:end]}
            for start, end, label in self.placeholders
        ]
        return self._with_warnings(record)

    def passage(self) -> Passage:
        marks = with_spans(self.text, self.placeholders).marks
        return Passage(self.text, [mark._replace(note="") for mark in marks])

    def __str__(self) -> str:
        return self.text


def hash_key(key: str | bytes | None) -> bytes:
    """Return the secret for hashes: the one given, the environment's, or else a random one."""
    key = key or os.environ.get(KEY_VARIABLE)
    return os.fsencode(key) if key else _random_key()


@cache
def _random_key() -> bytes:
    warn(
        f"{KEY_VARIABLE} is not set, so the hashes have a random key and match no other run's. "
        "Set that environment variable to a long secret."
    )
    return secrets.token_bytes(32)


class Detail(NamedTuple):
    """What one placeholder stands for."""

    label: str
    text: str  # its fullest spelling
    identity: str  # This is the same for all its spellings.
    is_name: bool


class Mapping:
    """The detail behind each placeholder.

    One placeholder may stand for several spellings, such as a full name and a surname. To give an
    unchanged line back exactly, the mapping keeps its spellings under a hash of the redacted line.
    """

    def __init__(self) -> None:
        self.details: dict[str, Detail] = {}
        #: These are the placeholders that `restore` met and could not put back.
        self.unknown: dict[str, None] = {}
        # This maps a line's hash, and then its occurrence ("1", "2"...), to the original text of
        # each placeholder in it. None stands for original text that only looked like a placeholder.
        self._spellings: dict[str, dict[str, list[str | None]]] = {}
        self._occurrences = Counter[str]()

    @classmethod
    def read(cls, path: str | Path) -> "Mapping":
        mapping = cls()
        try:
            content = json.loads(expand_path(path).read_bytes())
            if content["ner_app_mapping"] != _MAPPING_FORMAT:
                raise ValueError
            mapping.details = {
                placeholder: Detail(**fields) for placeholder, fields in content["details"].items()
            }
            mapping._spellings = dict(content["lines"])
        except FileNotFoundError:
            raise DataError(f"{path} does not exist. Give the file that `redact` wrote.") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise DataError(
                f"{path} is not a mapping that `redact` wrote, or is damaged. Give another file."
            ) from None
        return mapping

    def write(self, path: Path) -> None:
        """Replace the file in one step. Only its owner can read it."""
        details = {placeholder: detail._asdict() for placeholder, detail in self.details.items()}
        record = {"ner_app_mapping": _MAPPING_FORMAT, "details": details, "lines": self._spellings}
        if path.is_file():
            path.chmod(0o600)  # The new file takes the permissions of the one that it replaces.
        with replacing(path) as scratch:
            scratch.touch(0o600)
            content = json.dumps(record, ensure_ascii=False, indent=1)
            scratch.write_text(content, "utf-8", errors="backslashreplace")

    def note_spellings(self, result: Redacted, originals: Sequence[str]) -> None:
        """Remember how the details were written in each line, where that is not the usual way."""
        starts = [span.start for span in result.placeholders]
        original_by_start = dict(zip(starts, originals, strict=True))
        for line_hash, occurrence, placeholders in self._lines(result.text):
            if occurrence == "1":
                self._spellings.pop(line_hash, None)
            spellings = [original_by_start.get(placeholder.start()) for placeholder in placeholders]
            usual = [self._usual_spelling(placeholder) for placeholder in placeholders]
            if spellings != usual or None in spellings:
                self._spellings.setdefault(line_hash, {})[occurrence] = spellings

    def restore(self, text: str) -> Redacted:
        """Put the details back. The result's `placeholders` are the restored details' spans."""
        spans = []
        details = []
        for line_hash, occurrence, placeholders in self._lines(text):
            exact_spellings = self._spellings.get(line_hash, {}).get(occurrence)
            for index, placeholder in enumerate(placeholders):
                spelling = (
                    exact_spellings[index] if exact_spellings else self._usual_spelling(placeholder)
                )
                if spelling is not None:
                    spans.append(Match(placeholder.start(), placeholder.end(), ""))
                    details.append(spelling)
                elif not exact_spellings and (placeholder["bracketed"] or "")[:1].isupper():
                    # Only what looks like `[PER_9]` is reported. The dict is an ordered set.
                    self.unknown[placeholder.group()] = None
        return Redacted.of(text, spans, details)

    def _usual_spelling(self, placeholder: re.Match[str]) -> str | None:
        name = (placeholder["bracketed"] or placeholder["bare"]).replace("\\_", "_")
        detail = self.details.get(f"[{name}]")
        return detail.text if detail else None

    def _lines(self, text: str) -> Iterator[tuple[str, str, list[re.Match[str]]]]:
        """Yield the hash, the occurrence number and the placeholders of each line that has any."""
        if "_" not in text:
            return
        for line in re.finditer(r"[^\r\n]+", text):
            if placeholders := list(_PLACEHOLDER.finditer(text, line.start(), line.end())):
                content = line.group().strip("\ufeff \t").encode(errors="surrogatepass")
                line_hash = hashlib.sha256(content).hexdigest()[: 2 * _HASH_DIGITS]
                self._occurrences[line_hash] += 1
                yield line_hash, str(self._occurrences[line_hash]), placeholders


@contextmanager
def extending_mapping(path: Path) -> Iterator[Mapping]:
    """Open a mapping, or start one, and save it afterwards. Other runs wait meanwhile.

    It is saved after a failure too, since some placeholders may already have been printed.
    """
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise DataError(f"Another run is extending {path}. Wait for it to end.") from None
    try:
        is_new = not path.exists() or (path.is_file() and not path.stat().st_size)
        mapping = Mapping() if is_new else Mapping.read(path)
        try:
            yield mapping
        except BaseException:
            if mapping.details:
                mapping.write(path)
            raise
        mapping.write(path)
    finally:
        if os.name == "posix":
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


class Placeholders:
    """Gives each detail its placeholder, which stays the same throughout a run.

    A short name, such as "Ada", shares the placeholder of "Ada Lovelace" if it can mean nobody
    else.
    """

    def __init__(self, style: str, key: bytes = b"", mapping: Mapping | None = None) -> None:
        self.mapping = mapping
        self._style = style
        self._tells_people_apart = style not in ("label", "mask")
        self._key = key
        self._marks: dict[tuple[str, str], str] = {}  # by label and identity
        self._last_numbers = Counter[str]()
        self._people = People()

        # Numbering carries on from the mapping's highest: `[PER_7]` is followed by `[PER_8]`.
        known_details = mapping.details if mapping else {}
        for mark, detail in known_details.items():
            self._marks[detail.label, detail.identity] = mark
            number = mark[:-1].rpartition("_")[2]
            if number.isdecimal() and len(number) < _HASH_DIGITS:
                self._last_numbers[detail.label] = max(
                    self._last_numbers[detail.label], int(number)
                )
            if detail.is_name:
                self._people.add(detail.text)

    def expect(self, text: str, name: Match) -> None:
        """Register a person's name in advance, so that an earlier short form can resolve to it."""
        if self._tells_people_apart:
            self._people.add_mention(text, name)

    def replace(self, text: str, removed: Sequence[Match], people: Collection[str]) -> Redacted:
        """Put placeholders in a text. A detail that spans several lines gets one on each line."""
        spans = []
        replacements = []
        for matches in _by_line(text, removed):
            if self._tells_people_apart:
                self._people.start_line(text, [match for match in matches if match.label in people])
            for match in matches:
                placeholder = self._placeholder_for(text, match, is_name=match.label in people)
                for part in _split_at_line_breaks(text, match):
                    spans.append(part)
                    replacements.append(
                        "*" * (part.end - part.start) if self._style == "mask" else placeholder
                    )
        result = Redacted.of(text, spans, replacements)
        if self.mapping:
            self.mapping.note_spellings(result, [text[part.start : part.end] for part in spans])
        return result

    def _placeholder_for(self, text: str, match: Match, is_name: bool) -> str:
        label = match.label
        if not self._tells_people_apart:
            return f"[{label}]"

        spelling = plain_spelling(text[match.start : match.end])
        if match.id:
            identity = match.id
        elif is_name and (name := name_of(spelling)):
            person = self._person_for(label, name, title_at(text, match))
            identity = _name_identity(person)
            spelling = self._people.spellings[person]
        else:
            identity = _identity(label, spelling)

        if (label, identity) not in self._marks:
            placeholder = f"[{label}_{self._new_suffix(label, identity)}]"
            self._marks[label, identity] = placeholder
            if self.mapping:
                self.mapping.details[placeholder] = Detail(label, spelling, identity, is_name)
        return self._marks[label, identity]

    def _new_suffix(self, label: str, identity: str) -> str:
        if self._style == "hash":
            message = identity.encode(errors="surrogatepass")
            return hmac.digest(self._key, message, "sha256").hex()[:_HASH_DIGITS]
        self._last_numbers[label] += 1
        return str(self._last_numbers[label])

    def _person_for(self, label: str, name: Name, title: str | None) -> Name:
        person = self._people.meant_by(name, title)
        # A name that already has a number keeps it until the fuller name has been written too.
        has_number = (label, _name_identity(name)) in self._marks
        return name if has_number and (label, _name_identity(person)) not in self._marks else person


def _by_line(text: str, matches: Sequence[Match]) -> list[list[Match]]:
    """Group sorted matches, so that those with no line break between them are together."""
    lines: list[list[Match]] = []
    for match in matches:
        if not lines or LINE_BREAK.search(text, lines[-1][-1].end, match.start):
            lines.append([])
        lines[-1].append(match)
    return lines


def _split_at_line_breaks(text: str, match: Match) -> Iterator[Match]:
    """Split a match at its line breaks, and yield the parts that are not empty."""
    start = match.start
    for line_break in LINE_BREAK.finditer(text, match.start, match.end):
        if line_break.start() > start:
            yield match._replace(start=start, end=line_break.start())
        start = line_break.end()
    if start < match.end:
        yield match._replace(start=start)


def _name_identity(name: Name) -> str:
    return " ".join(sorted(name))


def _identity(label: str, spelling: str) -> str:
    """Return a string that is the same however a detail is spaced, grouped or capitalised."""
    if label in _CASE_SENSITIVE_LABELS:
        return spelling
    key = phrase_key(spelling)
    # A number such as a phone's loses all its punctuation. An IPv4 address needs its three dots.
    has_letters_or_is_ip = re.search(r"[^\W\d]", key) or key.count(".") >= 3
    return key.replace(" ", "") if has_letters_or_is_ip else re.sub(r"\W", "", key)
