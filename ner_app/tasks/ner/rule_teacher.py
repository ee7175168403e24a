"""Rules as a teacher, and the list of phrases that their student finds and they lack."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ner_app.distillation.passages import Passage
from ner_app.distillation.teachers import PartialTeacher
from ner_app.formats.writing import delimited_rows
from ner_app.rules.matchers import Match, phrase_key
from ner_app.rules.rule_set import read_rules
from ner_app.runtime.texts import given_tokens
from ner_app.tasks.ner.partial_labels import span_probabilities
from ner_app.text.spans import Span, Tokenised

log = logging.getLogger(__name__)


class RuleTeacher(PartialTeacher):
    """Labels the rules' matches, makes their vetoes `O`, and leaves every other word unknown."""

    def __init__(self, sources: Sequence[object]) -> None:
        self._rules = read_rules(list(sources))
        # A model's card shows this name, so it must not have the user's folders.
        names = [Path(s).name if isinstance(s, str | Path) else "a data frame" for s in sources]
        self.name = " and ".join(names)
        self.labels = self._rules.labels
        self.size = len(self._rules.to_bytes())
        self.fingerprint = self._rules.checksum[:16]

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        sentences = [Tokenised(passage.text, passage.offsets()) for passage in passages]
        by_sentence = []
        for (text, tokens), matches in zip(sentences, self._matches(sentences), strict=True):
            whole_text = [Span(0, len(text), "")]
            by_sentence.append(span_probabilities(tokens, matches, self.labels, whole_text))
        return np.concatenate(by_sentence)

    def _matches(self, sentences: Sequence[Tokenised]) -> list[list[Match]]:
        return self._rules.find([text for text, _ in sentences], given_tokens(sentences))

    def write_new_phrases(
        self, student: Any, shards: Iterable[Sequence[Passage]], path: Path
    ) -> None:
        """Write what the student finds and no rule matches as a file of rules, commonest first."""
        # Rules ignore letter case and spacing, so such variants are counted as one phrase.
        variants: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for passages in shards:
            sentences = [Tokenised(passage.text, passage.offsets()) for passage in passages]
            documents = student.pipe(sentences)
            for document, matches in zip(documents, self._matches(sentences), strict=True):
                for entity in document.entities:
                    # Only an entity that reaches beyond every match or veto is news.
                    if not any(m.start <= entity.start and entity.end <= m.end for m in matches):
                        phrase = " ".join(entity.text.split())
                        variants[phrase_key(phrase)][phrase, entity.label] += 1
        variants.pop("", None)  # Invisible characters make no rule.

        with delimited_rows(path, ",") as write_row:
            write_row(["pattern", "label", "kind", "count"])
            for counts in sorted(variants.values(), key=Counter.total, reverse=True):
                (phrase, label), _ = counts.most_common(1)[0]
                write_row([phrase, label, "phrase", counts.total()])
        log.info(f"The student found {len(variants):,} phrases that the rules lack.")
