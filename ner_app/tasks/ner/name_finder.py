"""Finds the names that redaction removes, and the text that no tagger can read.

Each tagger gets a copy of the text in which spaces replace all that is not for it, so offsets stay
the same. Unlike `tag`, this goes letter by letter: a Chinese name in an English sentence reaches
the Chinese tagger.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ner_app.rules import details, fields
from ner_app.rules.details import UNREAD
from ner_app.rules.matchers import VETO, Match, coverage
from ner_app.rules.unread import find_unread
from ner_app.tasks.ner.by_language import TaggersByLanguage
from ner_app.tasks.ner.findings import JOINERS_TO_SPACES, Findings, Piece, word_runs
from ner_app.tasks.ner.redacted import Redacted
from ner_app.tasks.ner.tagger import Tagger
from ner_app.tasks.ner.tags import by_label_and_part
from ner_app.text.scripts import script_of
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokens

# A word is redacted if its probability of being part of a name is at least this. It is well below a
# half, because a miss costs more than a false alarm.
_MIN_SCORE = 0.2
# The shipped taggers' thresholds come from the dev sets of `benchmarks/redaction.py`. That for
# English is the lowest that loses no more harmless web text than Presidio does. The others are the
# lowest that lose under 2.5% of German and of Chinese.
_MIN_SCORE_BY_TAGGER = {"en-ner": 0.1, "multi-ner": 0.05, "zh-ner": 0.03}
# In a post on a social network, capitals and grammar say little. This loses under 4% of dev tweets.
_MIN_SCORE_IN_POST = 0.03
# If each word of a name has at least this probability, the name is redacted throughout its
# document. A name in lower case needs the higher value. Any less probable name is "doubtful".
_CONFIDENT_PROBABILITY = 0.5
_CONFIDENT_LOWER_CASE_PROBABILITY = 0.9
# A frequent word whose probability of being a name is below this is an "everyday word". It is kept
# even if it is a name elsewhere in the document: the verb "will" stays when Will is redacted.
_EVERYDAY_WORD_PROBABILITY = 0.05

# This matches a word character outside Unicode's Latin blocks, such as "ж" or "中", but not "é".
_NON_LATIN_CHARACTER = re.compile(r"[^\W\x00-\u02ff\u1e00-\u1eff]")
_LETTER = re.compile(r"[^\W\d_]")
_LINE = re.compile(r".+")
_NOT_A_LINE_BREAK = re.compile(r".")
# A post is a short line with a handle or a hashtag. A colour such as #ffeedd is no hashtag.
_POST = re.compile(
    r"(?m)^(?=.{0,400}$).*?(?<![^\s(\"“.])(?:@ ?|#(?![A-Fa-f\d]{3,8}\b))[A-Za-z_]\w\w.*"
)


class _TaggerJob(NamedTuple):
    """One text for a tagger to read, and the findings to which its names are added."""

    text: str
    reading: str  # This is the `reading` of its piece.
    findings: Findings


class NameFinder:
    """Gives each text to the taggers that can read it, and turns their marginals into names."""

    def __init__(
        self, taggers: Tagger | TaggersByLanguage, types: set[str], min_score: float | None
    ) -> None:
        self.tokenizer = taggers.tokenizer
        self._taggers = taggers
        self._types = types
        self._min_score = min_score
        self._frequent_words: dict[Tagger, frozenset[str]] = {}

    def add_warnings(self, results: Sequence[Redacted]) -> None:
        if not isinstance(self._taggers, TaggersByLanguage):
            self._taggers.add_warnings(result for result in results if not result.warnings)

    def add_names(
        self,
        pieces: Sequence[Piece],
        texts: Sequence[str],
        all_findings: Sequence[Findings],
        people: Sequence[str],
    ) -> None:
        """Add each normalised text's names to its findings, and also what no tagger can read."""
        labels_needing_no_tagger = set(details.LABELS) - {UNREAD, "ADDRESS"}
        if self._types <= labels_needing_no_tagger:
            return
        jobs = []
        for piece, text, findings in zip(pieces, texts, all_findings, strict=True):
            if not _LETTER.search(text) or (piece.reading == "identifier" and text.isascii()):
                continue
            if piece.reading != "prose":
                text = text.translate(JOINERS_TO_SPACES)
            jobs.append(_TaggerJob(text, piece.reading, findings))

        jobs_by_tagger: dict[Tagger, list[_TaggerJob]] = {}
        all_unread = []
        for job, parts in zip(jobs, self._parts([job.text for job in jobs]), strict=True):
            masked_texts, unread = self._mask_by_tagger(job.text, parts)
            all_unread.append(unread)
            for tagger, masked_text in masked_texts.items():
                jobs_by_tagger.setdefault(tagger, []).append(job._replace(text=masked_text))

        for tagger, tagger_jobs in jobs_by_tagger.items():
            self._run_tagger(tagger, tagger_jobs, people)
        for job, unread in zip(jobs, all_unread, strict=True):
            job.findings.everyday_words.sort()
            if UNREAD in self._types:
                job.findings.matches += [Match(span.start, span.end, UNREAD) for span in unread]
                job.findings.unread_scripts.update(span.label for span in unread)

    # Which tagger reads what

    def _parts(self, texts: list[str]) -> list[list[Span]]:
        """Cut each text into parts of one language, each labelled with its tagger's name."""
        if isinstance(self._taggers, TaggersByLanguage):
            # The parts decide only who reads Latin letters, so the other letters must not count.
            latin = [
                text if text.isascii() else _NON_LATIN_CHARACTER.sub(" ", text) for text in texts
            ]
            all_parts = self._taggers.router.parts(latin)
            # A text with no token left has no parts.
            return [
                parts or [Span(0, len(text), "")]
                for text, parts in zip(texts, all_parts, strict=True)
            ]
        return [[Span(0, len(text), "")] for text in texts]

    def _tagger_for(self, script: str, part: Span) -> Tagger | None:
        """Return the tagger that reads a script in this part of a text, if any does."""
        if not isinstance(self._taggers, TaggersByLanguage):
            # A tagger that lists no scripts is given all of them.
            scripts = self._taggers.model.lexicon.scripts
            return self._taggers if not scripts or script in scripts else None
        router = self._taggers.router
        is_foreign_latin = script == "LATIN" and part.label == router.general
        name = router.general if is_foreign_latin else router.reader_of(script)
        return self._taggers[name] if script in router.scripts[name] else None

    def _mask_by_tagger(self, text: str, parts: list[Span]) -> tuple[dict[Tagger, str], list[Span]]:
        """Return a masked copy of the text for each tagger, and the spans that none can read.

        For "Ada 北京", the English tagger gets "Ada" and the Chinese tagger gets "北京".
        """
        is_latin = text.isascii() or not _NON_LATIN_CHARACTER.search(text)
        if is_latin and len(parts) == 1 and (tagger := self._tagger_for("LATIN", parts[0])):
            return {tagger: text}, []

        masked_texts: dict[Tagger, list[str]] = {}
        unread = []
        for part in parts:
            for line in _LINE.finditer(text, part.start, part.end):
                start, end = line.span()
                line_by_tagger, readable_scripts = self._mask_line_by_tagger(line[0], part)
                for tagger, masked_line in line_by_tagger.items():
                    if tagger not in masked_texts:
                        masked_texts[tagger] = list(_NOT_A_LINE_BREAK.sub(" ", text))
                    masked_texts[tagger][start:end] = masked_line
                for span in find_unread(line[0], readable_scripts):
                    unread.append(Span(start + span.start, start + span.end, span.label))
        return {tagger: "".join(masked) for tagger, masked in masked_texts.items()}, unread

    def _mask_line_by_tagger(
        self, line: str, part: Span
    ) -> tuple[dict[Tagger, str], frozenset[str]]:
        """Return each tagger's masked copy of one line, and the scripts that a tagger reads."""
        script_by_letter = {letter: script_of(letter) for letter in set(line) if letter.isalpha()}
        # Modifier letters and ideographic marks are used by many scripts, so they identify none.
        scripts = set(script_by_letter.values()) - {"MODIFIER", "IDEOGRAPHIC"}
        is_japanese = bool(scripts & {"HIRAGANA", "KATAKANA"})
        tagger_by_script = {}
        for script in sorted(scripts):
            # Japanese is written with Chinese characters too, but a Chinese tagger cannot read it.
            needed_script = "HIRAGANA" if script == "CJK" and is_japanese else script
            if tagger := self._tagger_for(needed_script, part):
                tagger_by_script[script] = tagger

        masked_lines = {}
        for tagger in dict.fromkeys(tagger_by_script.values()):
            other_scripts = {
                script for script in scripts if tagger_by_script.get(script) is not tagger
            }
            to_spaces = {
                ord(letter): " "
                for letter, script in script_by_letter.items()
                if script in other_scripts
            }
            masked_lines[tagger] = line.translate(to_spaces)
        return masked_lines, frozenset(tagger_by_script)

    # From marginals to names

    def _run_tagger(self, tagger: Tagger, jobs: list[_TaggerJob], people: Sequence[str]) -> None:
        """Add each run of words whose probability of having a chosen label is high enough."""
        labels = [label for label in tagger.labels if label in self._types]
        tokens = tagger.tokenizer.split([job.text for job in jobs])
        if not (labels and tokens.words):
            return
        # The shape is [words, labels, 4], where the last axis is the tag's prefix: B, I, E or S.
        marginals = by_label_and_part(tagger.marginals(tokens))
        marginals = marginals[:, [tagger.labels.index(label) for label in labels]]
        name_probabilities = marginals.sum(axis=(1, 2))
        is_probable = name_probabilities >= self._min_scores(tagger, jobs, tokens)
        self._add_everyday_words(tagger, tokens, name_probabilities, jobs)

        # A word inside another detail, such as an e-mail address, is no name of its own.
        is_in_other_detail: dict[int, bytearray] = {}
        for word in is_probable.nonzero()[0].tolist():
            job_index = int(tokens.text[word])
            if job_index not in is_in_other_detail:
                text, _, findings = jobs[job_index]
                others = [match for match in findings.matches if match.label not in people]
                others += [Match(*span, VETO) for span in fields.no_person_spans(text)]
                is_in_other_detail[job_index] = coverage(len(text), others)
            characters = slice(tokens.starts[word], tokens.ends[word])
            is_probable[word] = not all(is_in_other_detail[job_index][characters])

        for job_index, match, probability in word_runs(tokens, marginals, labels, is_probable):
            text, _, findings = jobs[job_index]
            findings.matches.append(match)
            is_lower_case = text[match.start : match.end].islower()
            threshold = (
                _CONFIDENT_LOWER_CASE_PROBABILITY if is_lower_case else _CONFIDENT_PROBABILITY
            )
            if probability < threshold:
                findings.doubtful.add(match)

    def _min_scores(self, tagger: Tagger, jobs: list[_TaggerJob], tokens: Tokens) -> np.ndarray:
        """Return the probability that each word needs to be redacted, as `[words]`."""
        usual = self._min_score or _MIN_SCORE_BY_TAGGER.get(Path(tagger.source).name, _MIN_SCORE)
        by_reading = {"prose": usual, "title": max(usual, _CONFIDENT_PROBABILITY)}
        # No word reaches an infinite threshold, so code and identifiers yield no new names.
        by_job = np.array([by_reading.get(job.reading, np.inf) for job in jobs])
        # `tokens.text` has the index of each word's text, which is also that of its job.
        min_scores = by_job[tokens.text]
        if self._min_score:
            return min_scores

        # A sentence's first word has its capital anyway, which misleads a tagger that is unsure.
        for word in tokens.opens_sentence.nonzero()[0].tolist():
            if tokens.words[word].istitle():
                min_scores[word] = max(min_scores[word], _MIN_SCORE)

        first_words = tokens.text.searchsorted(range(len(jobs) + 1))
        for job, (first, end) in zip(jobs, pairwise(first_words), strict=True):
            if job.reading == "prose" and ("@" in job.text or "#" in job.text):
                for post in _POST.finditer(job.text):
                    low, high = first + tokens.starts[first:end].searchsorted(post.span())
                    min_scores[low:high] = min(usual, _MIN_SCORE_IN_POST)
        return min_scores

    def _add_everyday_words(
        self,
        tagger: Tagger,
        tokens: Tokens,
        name_probabilities: np.ndarray,
        jobs: list[_TaggerJob],
    ) -> None:
        """Note the frequent words that are plainly no names where they stand."""
        if tagger not in self._frequent_words:
            self._frequent_words[tagger] = frozenset(tagger.model.lexicon.words)
        frequent = self._frequent_words[tagger]
        starts = tokens.starts.tolist()
        job_indices = tokens.text.tolist()
        is_unlikely = (name_probabilities < _EVERYDAY_WORD_PROBABILITY).tolist()
        opens_sentence = tokens.opens_sentence.tolist()
        for word, start, job_index, unlikely, opens in zip(
            tokens.words, starts, job_indices, is_unlikely, opens_sentence, strict=True
        ):
            # A sentence's first word has a capital anyway, so it is looked up in lower case.
            if unlikely and (word.lower() if opens else word) in frequent:
                jobs[job_index].findings.everyday_words.append(start)
