"""Chooses what to remove from texts, and replaces it.

A "detail" is any piece of personal information, such as a name or a phone number. Detectors and
users' rules find what patterns can find, `detail_finder` adds what only context gives away, and
`name_finder` adds names. A document is read twice: the first pass learns its details, and the
second replaces every mention of them.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ner_app.errors import SettingsError
from ner_app.rules import details, fields
from ner_app.rules.details import UNREAD
from ner_app.rules.matchers import (
    VETO,
    Match,
    MentionMatcher,
    coverage,
    longest_matches,
    merged_matches,
)
from ner_app.rules.normalising import NormalisedText, plain_spelling
from ner_app.runtime.texts import Text, Types, checked_sentence, chosen_labels, chunks
from ner_app.system import expand_path
from ner_app.tasks.ner.by_language import TaggersByLanguage
from ner_app.tasks.ner.detail_finder import DetailFinder
from ner_app.tasks.ner.findings import JOINERS_TO_SPACES, Findings, Piece
from ner_app.tasks.ner.name_finder import NameFinder
from ner_app.tasks.ner.redacted import STYLES, Placeholders, Redacted, extending_mapping, hash_key
from ner_app.tasks.ner.results import Document
from ner_app.tasks.ner.tagger import Tagger
from ner_app.text.spans import Tokenised

# In a text of up to so many characters, even a doubtful name is removed wherever it recurs.
_SHORT_TEXT_CHARACTERS = 2000

_PERSON_LABELS = ("per", "person", "pers", "name")
_ADDRESS_LABELS = ("address", "street_address")
# Detectors find these without context, so the first pass need not remember their spellings.
# `UNREAD` labels text in a script that no tagger can read.
_CONTEXT_FREE_LABELS = ("EMAIL", "URL", "IP", "IBAN", "HANDLE", UNREAD)
# An id or an amount may look like one of these by chance, so they are not looked for there.
_LABELS_RESEMBLING_IDS = frozenset(["PHONE", "CARD", "POSTCODE", "ADDRESS", "SECRET", "BIRTH_DATE"])


class Redactor:
    """Replaces the personal details in texts. `ner_app.redactor` makes one, and has its options.

    Three attributes hold labels. `labels` has every label that could be redacted, `types` has
    those that this redactor does redact, and `people` has those that mean a person's name.
    """

    def __init__(
        self,
        taggers: Tagger | TaggersByLanguage | None,
        labels: Sequence[str],
        types: Types | None = None,
        style: str | None = None,
        key: str | bytes | None = None,
        min_score: float | None = None,
        *,
        add_types: Types | None = None,
        keep_types: Types | None = None,
        mapping: str | Path | None = None,
    ) -> None:
        self.style = style or ("numbered" if mapping else "label")
        if self.style not in STYLES:
            raise SettingsError(f"Unknown style {style!r}: use {', '.join(STYLES)}.")
        if mapping and self.style in ("label", "mask"):
            raise SettingsError(
                f"The style {style} gives all people one placeholder, so a mapping could not put "
                "them back. Use the style numbered or hash."
            )
        if min_score is not None and not 0 < min_score <= 1:
            raise SettingsError(f"The least score must be above 0 and at most 1, not {min_score}.")
        self.mapping = expand_path(mapping) if mapping else None
        self._key = hash_key(key) if self.style == "hash" else b""

        rules = None
        if taggers:
            rules = taggers.rules if isinstance(taggers, TaggersByLanguage) else taggers.model.rules
        self._rules = rules
        rule_labels = rules.labels if rules else ()
        #: These are the labels of people's names.
        self.people = [
            label for label in (*labels, *rule_labels) if label.casefold() in _PERSON_LABELS
        ]
        if taggers and not self.people and types is None:
            raise SettingsError(
                "This model has no label for people, such as PER, so their names would stay. Use "
                "the shipped taggers, or choose all the labels to remove with --types."
            )
        self.people = self.people or [fields.PERSON]

        #: These are all the labels that can be removed.
        self.labels = list(dict.fromkeys([*labels, *self.people, *rule_labels, *details.LABELS]))
        #: These are the labels that are removed.
        self.types = {*self.people, *rule_labels, *details.LABELS}
        self.types.update(label for label in labels if label.casefold() in _ADDRESS_LABELS)
        if types is not None:
            self.types = chosen_labels(types, self.labels)
        if add_types:
            self.types |= _labels_named("--add-types", add_types, self.labels)
        if self.types.intersection(self.people):
            self.types.add(UNREAD)  # What cannot be read may be a name.
        if keep_types:
            self.types -= _labels_named("--keep-types", keep_types, self.labels)
        self._details = DetailFinder(taggers, self.types) if taggers else None
        self._names = NameFinder(taggers, self.types, min_score) if taggers else None

    def __call__(self, text: Text) -> Redacted:
        return next(self.pipe([text]))

    def pipe(self, texts: Iterable[Text]) -> Iterator[Redacted]:
        """Yield a result for each text, in order. A person has one number in all of them.

        `texts` is read only a little ahead.
        """
        return self._results(chunks(texts, checked_sentence))

    def _results(self, batches: Iterable[list[str | Tokenised]]) -> Iterator[Redacted]:
        placeholders = Placeholders(self.style, self._key)
        for batch in batches:
            pieces = [Piece(text if isinstance(text, str) else text.text) for text in batch]
            # The mapping is saved before any of its placeholders is handed out.
            with self.start_run(placeholders) as run:
                results = run.redact_each(pieces)
            for text, result in zip(batch, results, strict=True):
                if isinstance(text, Tokenised):
                    result.tokens = result.moved_tokens(text.tokens)
                yield result

    def redact_document(self, document: Document) -> Redacted:
        """Redact a tagged text, including the entities that it already has.

        An unpickled document has no tagger, so those entities stand in for the tagger's names.
        """
        entities = tuple(Match(e.start, e.end, e.label, e.id) for e in document.entities)
        with self.start_run() as run:
            return run.redact_each([Piece(document.text, known=entities)])[0]

    @contextmanager
    def start_run(self, placeholders: Placeholders | None = None) -> Iterator["Run"]:
        """Start a run, which extends the mapping if there is one."""
        if self.mapping is None:
            yield Run(self, placeholders or Placeholders(self.style, self._key))
            return
        with extending_mapping(self.mapping) as mapping:
            yield Run(self, Placeholders(self.style, self._key, mapping))

    def find(self, pieces: Sequence[Piece]) -> list[Findings]:
        """Find the details in each piece, without using what the other pieces hold."""
        normalised = [NormalisedText(piece.text) for piece in pieces]
        texts = [text.text for text in normalised]
        all_findings = [Findings() for _ in pieces]

        for piece, text, findings in zip(pieces, texts, all_findings, strict=True):
            findings.matches = self._detect_details(piece, text)
        if self._details:
            self._details.revise(pieces, texts, all_findings)
        # No tagger overrules a user's rules. They go first, so that their labels win a tie.
        for findings, matches in zip(all_findings, self._rule_matches(texts), strict=True):
            findings.vetoes = [match for match in longest_matches(matches) if match.label == VETO]
            findings.matches[:0] = [match for match in matches if match.label in self.types]
        if self._names:
            self._names.add_names(pieces, texts, all_findings, self.people)
        for text, findings in zip(texts, all_findings, strict=True):
            names = [match for match in findings.matches if match.label in self.people]
            completed = fields.completed_names(text, merged_matches(names))
            findings.matches += completed
            findings.doubtful.update(completed)

        # The offsets so far are in the normalised texts. Map them back to the original texts.
        for piece, normalised_text, findings in zip(pieces, normalised, all_findings, strict=True):
            if normalised_text.text != piece.text:
                findings.matches = list(map(normalised_text.in_original, findings.matches))
                findings.vetoes = list(map(normalised_text.in_original, findings.vetoes))
                findings.doubtful = set(map(normalised_text.in_original, findings.doubtful))
                findings.matches += self._found_as_written(piece.text)
            findings.matches += self._with_redacted_labels(piece.known)
            findings.matches = _without_vetoed(findings.matches, findings.vetoes, piece.text)
        return all_findings

    def _rule_matches(self, texts: list[str]) -> list[list[Match]]:
        """Return the matches of the user's rules in each text."""
        if not (self._rules and self._names):
            return [[] for _ in texts]
        texts = [text.replace("\t", " ") for text in texts]
        all_matches = self._rules.find_users_rules(texts, self._names.tokenizer.split(texts))
        # A rule also matches across a wrapped line, and inside a token such as "Falcon-based".
        for to_spaces in ({ord("\n"): " "}, JOINERS_TO_SPACES):
            spaced = [text.translate(to_spaces) for text in texts]
            if spaced == texts:
                continue
            all_extra_matches = self._rules.find_users_rules(
                spaced, self._names.tokenizer.split(spaced)
            )
            for text, matches, extra_matches in zip(
                texts, all_matches, all_extra_matches, strict=True
            ):
                is_matched = coverage(len(text), matches)
                for match in extra_matches:
                    if match.label != VETO and not any(is_matched[match.start : match.end]):
                        matches.append(match)
        return all_matches

    def _detect_details(self, piece: Piece, text: str) -> list[Match]:
        """Find details by their own pattern, or by the words beside them, such as "Name:"."""
        if piece.reading == "identifier":
            return details.find_details(text, self.types - _LABELS_RESEMBLING_IDS)
        by_neighbours = [*fields.find_named_values(text), *fields.find_chinese_names(text)]
        return details.find_details(text, self.types) + self._with_redacted_labels(by_neighbours)

    def _found_as_written(self, text: str) -> list[Match]:
        """Find what normalising may cut short: a web address with %20, or a rule's own spacing."""
        matches = details.find_escaped_urls(text)
        if self._rules:
            matches += self._rules.find_expressions(text)
        return self._with_redacted_labels(matches)

    def _with_redacted_labels(self, matches: Iterable[Match]) -> list[Match]:
        """Keep the matches whose labels are removed, with the tagger's own label for people."""
        kept = []
        for match in matches:
            if match.label == fields.PERSON:
                match = match._replace(label=self.people[0])
            if match.label in self.types:
                kept.append(match)
        return kept

    def add_warnings(self, results: Sequence[Redacted]) -> None:
        """If the user chose one tagger, warn of each text in a language that it does not know."""
        if self._names:
            self._names.add_warnings(results)


def _labels_named(option: str, types: Types, labels: Sequence[str]) -> set[str]:
    try:
        return chosen_labels(types, labels)
    except SettingsError:
        choices = ", ".join(dict.fromkeys(labels))
        raise SettingsError(f"{option} names an unknown label. Choose among {choices}.") from None


def _without_vetoed(matches: list[Match], vetoes: list[Match], text: str) -> list[Match]:
    """Drop the matches that lie wholly inside the spans that a user's rule protects."""
    if not vetoes:
        return matches
    is_vetoed = coverage(len(text), vetoes)
    return [match for match in matches if not all(is_vetoed[match.start : match.end])]


class Run:
    """One run of a redactor, in which a detail has one placeholder.

    For a document, call `learn` with all its pieces, and then `replace` with them in order.
    """

    def __init__(self, redactor: Redactor, placeholders: Placeholders) -> None:
        self.redactor = redactor
        self._placeholders = placeholders
        self._mentions = MentionMatcher()

    def redact_each(self, pieces: Sequence[Piece]) -> list[Redacted]:
        """Redact texts that have nothing to do with each other, apart from their placeholders."""
        all_findings = self.redactor.find(pieces)
        # A doubtful match is looked for only in its own text, so no text affects another.
        for findings in all_findings:
            findings.doubtful = set(findings.matches)
        return self.replace(pieces, all_findings, longest_text=None)

    def learn(self, pieces: Sequence[Piece]) -> list[Findings]:
        """Find the details in these pieces, and remember the confident ones for `replace`."""
        distinct = list(dict.fromkeys(pieces))
        findings_of = dict(zip(distinct, self.redactor.find(distinct), strict=True))
        for piece, findings in findings_of.items():
            for match in findings.matches:
                if match not in findings.doubtful and match.label not in _CONTEXT_FREE_LABELS:
                    self._look_for(self._mentions, piece.text, match)
        return [findings_of[piece] for piece in pieces]

    def replace(
        self,
        pieces: Sequence[Piece],
        all_findings: Sequence[Findings],
        longest_text: int | None = _SHORT_TEXT_CHARACTERS,
    ) -> list[Redacted]:
        """Return each piece with placeholders for its details, and for all other mentions."""
        results = []
        for piece, findings in zip(pieces, all_findings, strict=True):
            if not piece.is_written:
                results.append(Redacted("", []))
                continue
            is_short = longest_text is None or len(piece.text) <= longest_text
            removed = self._removed(piece, findings, is_short)
            result = self._placeholders.replace(piece.text, removed, self.redactor.people)
            for script in sorted(filter(None, findings.unread_scripts)):
                result.warnings.append(f"Text in {script} was removed, as no model could read it.")
            results.append(result)
        self.redactor.add_warnings(results)
        return results

    def with_labels(self, piece: Piece) -> str:
        """Redact a piece, such as a file's name, for use in a message.

        The placeholders are bare labels such as `[PER]`, so the numbers and the mapping stay as
        they are.
        """
        [findings] = self.redactor.find([piece])
        removed = self._removed(piece, findings, is_short=False)
        return Redacted.of(piece.text, removed, [f"[{match.label}]" for match in removed]).text

    def _look_for(self, mentions: MentionMatcher, text: str, match: Match) -> None:
        """Add a match's spelling to `mentions`, so that its other occurrences are found."""
        spelling = plain_spelling(text[match.start : match.end])
        if match.label in self.redactor.people:
            mentions.add_name(spelling, match.label)
            self._placeholders.expect(text, match)
        elif match.label != UNREAD:
            mentions.add(spelling, match.label)

    def _removed(self, piece: Piece, findings: Findings, is_short: bool) -> list[Match]:
        """Return the spans to redact: the piece's own matches, and mentions of known details.

        Overlapping spans are merged, since any part that was left could identify someone.
        """
        normalised = NormalisedText(piece.text)
        mentions = list(self._mentions.find(normalised.text))
        if is_short and findings.doubtful:
            doubtful_matcher = MentionMatcher()
            for match in findings.matches:
                if match in findings.doubtful:
                    self._look_for(doubtful_matcher, piece.text, match)
            mentions += doubtful_matcher.find(normalised.text)

        other_mentions = []
        for mention in mentions:
            is_timestamp = piece.reading == "identifier" and mention.label == "BIRTH_DATE"
            if not (is_timestamp or _is_everyday_word(normalised.text, mention, findings)):
                other_mentions.append(normalised.in_original(mention))
        other_mentions = _without_vetoed(other_mentions, findings.vetoes, piece.text)
        return merged_matches(findings.matches + other_mentions)


def _is_everyday_word(text: str, mention: Match, findings: Findings) -> bool:
    """Return whether a mention is a single word that is plainly no name here."""
    if fields.is_month_in_date(text, mention):
        return True
    starts = findings.everyday_words
    index = bisect_left(starts, mention.start)
    opens_there = index < len(starts) and starts[index] == mention.start
    return opens_there and text[mention.start : mention.end].isalpha()
