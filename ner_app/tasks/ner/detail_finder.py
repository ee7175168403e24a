"""Finds the details that only their context gives away, with the shipped tagger `en-details`.

The tagger works beside the patterns. It adds what they miss, such as an address in an unusual form,
and it withdraws a number that they took for a telephone's if it is sure of an invoice or a version.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from ner_app.rules import details
from ner_app.rules.matchers import Match, coverage
from ner_app.tasks.ner.by_language import TaggersByLanguage
from ner_app.tasks.ner.findings import Findings, Piece, WordRun, word_runs
from ner_app.tasks.ner.tagger import Tagger
from ner_app.tasks.ner.tags import by_label_and_part
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer, Tokens

MODEL = "en-details"
#: These are the labels that it adds. It has also learned people's names, but only so that they do
#: not become part of an address or a user name.
LABELS = (
    "ADDRESS",
    "POSTCODE",
    "PHONE",
    "ACCOUNT",
    "NATIONAL_ID",
    "CARD",
    "BIRTH_DATE",
    "USER",
    "SECRET",
)
# This labels numbers that only look personal, such as those of invoices, parcels and versions.
_REFERENCE = "REFERENCE"
# Patterns know these by their shape alone, with no check digit, so the tagger may overrule them.
_UNCHECKED_LABELS = ("PHONE", "POSTCODE", "IP")

# A word is redacted if its probability of being part of any detail is at least this.
_MIN_PROBABILITY = 0.3
# A detail with no digit in it is more often a false alarm, so each of its words needs this.
_MIN_PLAIN_PROBABILITY = 0.5
# The tagger must be this sure to have a detail removed throughout its document.
_CONFIDENT_PROBABILITY = 0.95
# It must be surer still to overrule a pattern, because a mistake there is a leak.
_MIN_REFERENCE_PROBABILITY = 0.99
# The language beside a run is read this many characters away, beyond a comma and a line break.
_SIDE_DISTANCE = 3
# A foreign run with this many words in lower case is a sentence, and no address.
_WORDS_OF_PROSE = 3

_LATIN_WORD = re.compile("[A-Za-z]{2}")
_BREAKS_TO_BARS = str.maketrans("\n\t", "||")
# The tokenizer cuts a password at its signs, so a match is extended over these on both sides, by
# at most this many characters.
_IN_SECRET = re.compile(r"[A-Za-z\d_!@#$%^&*+-]")
_SECRET_REACH = 64


def paragraph_tokens(tokenizer: Tokenizer, texts: Sequence[str]) -> Tokens:
    """Cut texts into tokens, as one sentence each, with the token `|` for a line break or a tab.

    An address runs over several lines, and the sentence before a number may say what it is.
    """
    tokens = tokenizer.split([text.translate(_BREAKS_TO_BARS) for text in texts])
    return tokens._replace(opens_sentence=np.diff(tokens.text, prepend=-1) > 0)


class DetailFinder:
    """Revises what the patterns found. Its tagger runs as `taggers` do, and loads at first use."""

    def __init__(self, taggers: Tagger | TaggersByLanguage, types: Collection[str]) -> None:
        self._types = types
        if isinstance(taggers, TaggersByLanguage):
            self._shipped = taggers
        else:
            self._shipped = _shipped_taggers(taggers.engine.threads, taggers.int8)

    def revise(
        self, pieces: Sequence[Piece], texts: Sequence[str], all_findings: Sequence[Findings]
    ) -> None:
        """Add each normalised text's details to its findings, which hold the patterns' matches."""
        indices = [
            index
            for index, (piece, text) in enumerate(zip(pieces, texts, strict=True))
            if piece.reading == "prose" and not _is_settled(piece) and _LATIN_WORD.search(text)
        ]
        if not indices or not any(label in self._types for label in (*LABELS, "IP")):
            return
        runs_by_text = self._runs([texts[index] for index in indices])
        indices = [indices[number] for number in runs_by_text]
        # Few texts have any run, so the language is judged only now.
        all_parts = self._shipped.router.parts([texts[index] for index in indices])
        for index, runs, parts in zip(indices, runs_by_text.values(), all_parts, strict=True):
            runs = self._in_english(texts[index], runs, parts)
            references = [run for run in runs if run.match.label == _REFERENCE]
            others = [run for run in runs if run.match.label != _REFERENCE]
            _withdraw_references(texts[index], all_findings[index], references)
            self._add_details(texts[index], all_findings[index], others)

    def _runs(self, texts: list[str]) -> dict[int, list[WordRun]]:
        """Return the probable details and the certain references, by the index of their text."""
        tagger = self._shipped[MODEL]
        tokens = paragraph_tokens(tagger.tokenizer, texts)
        all_marginals = by_label_and_part(tagger.marginals(tokens))
        runs: dict[int, list[WordRun]] = {}
        for labels, threshold in (
            (LABELS, _MIN_PROBABILITY),
            ([_REFERENCE], _MIN_REFERENCE_PROBABILITY),
        ):
            marginals = all_marginals[:, [tagger.labels.index(label) for label in labels]]
            # The labels are summed, since a number may be clearly personal and yet of unclear kind.
            is_probable = marginals.sum(axis=(1, 2)) >= threshold
            for run in word_runs(tokens, marginals, labels, is_probable):
                runs.setdefault(run.text_index, []).append(run)
        return runs

    def _in_english(self, text: str, runs: list[WordRun], parts: list[Span]) -> list[WordRun]:
        """Drop the runs that stand in the prose of another language, which the tagger misreads.

        An address may itself look foreign, so one in English surroundings is kept.
        """
        english = self._shipped.router.default
        foreign_parts = [Match(*part) for part in parts if part.label != english]
        is_foreign = coverage(parts[-1].end, foreign_parts)
        kept = []
        for run in runs:
            start, end, _, _ = run.match
            places = [start - _SIDE_DISTANCE, end + _SIDE_DISTANCE]
            if sum(map(str.islower, text[start:end].split())) >= _WORDS_OF_PROSE:
                places.append(start)
            if not any(is_foreign[place] for place in places if 0 <= place < len(is_foreign)):
                kept.append(run)
        return kept

    def _add_details(self, text: str, findings: Findings, runs: list[WordRun]) -> None:
        # A pattern's label is the more reliable, even where the user keeps that label.
        kept_labels = set(details.LABELS).difference(self._types)
        kept = details.find_details(text, kept_labels) if kept_labels else []
        is_known = coverage(len(text), [*findings.matches, *kept])
        for _, match, probability in runs:
            is_confident = probability >= _CONFIDENT_PROBABILITY
            is_plain = not any(map(str.isdigit, text[match.start : match.end]))
            if all(is_known[match.start : match.end]) or (
                is_plain and probability < _MIN_PLAIN_PROBABILITY
            ):
                continue
            if match.label in self._types and details.is_plausible(text, match):
                match = _whole_secret(text, match) if match.label == "SECRET" else match
                findings.matches.append(match)
                if not is_confident:
                    findings.doubtful.add(match)


@cache
def _shipped_taggers(threads: int, int8: bool) -> TaggersByLanguage:
    """Share the tagger among all redactors, since `Document.redacted` makes one at each call."""
    return TaggersByLanguage(None, threads, int8)


def _is_settled(piece: Piece) -> bool:
    """Tell whether a header or the format has already given the whole piece its label."""
    return any(match.end - match.start >= len(piece.text.strip()) for match in piece.known[:1])


def _withdraw_references(text: str, findings: Findings, references: list[WordRun]) -> None:
    """Drop the unchecked matches that lie in a reference. A leading + or ( marks a telephone's."""
    is_reference = coverage(len(text), [run.match for run in references])

    def is_withdrawn(match: Match) -> bool:
        is_unchecked = match.label in _UNCHECKED_LABELS and text[match.start] not in "+("
        return is_unchecked and all(is_reference[match.start : match.end])

    findings.matches = [match for match in findings.matches if not is_withdrawn(match)]


def _whole_secret(text: str, match: Match) -> Match:
    """Extend a password to the signs and letters that touch it."""
    start, end = match.start, match.end
    while start > max(0, match.start - _SECRET_REACH) and _IN_SECRET.match(text, start - 1):
        start -= 1
    while end < match.end + _SECRET_REACH and _IN_SECRET.match(text, end):
        end += 1
    return match._replace(start=start, end=end)
