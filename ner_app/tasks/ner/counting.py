"""Counts how often each distinct entity is mentioned, for `--counts` and for the summary."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ner_app.tasks.ner.variants import Key, Spellings, Variants

if TYPE_CHECKING:
    from ner_app.runtime.predictor import Record
    from ner_app.tasks.ner.results import Document

#: With `--group`, a table of mentions has these columns too.
GROUP_COLUMNS = ("group", "group_label")


@dataclass(slots=True)
class EntityCount:
    """One distinct entity, and the counts of its mentions."""

    name: str = ""
    label: str = ""
    id: str | None = None
    texts: int = 0
    spellings: Counter[str] = field(default_factory=Counter)
    #: A mention that has no sentiment is counted under None.
    sentiments: Counter[str | None] = field(default_factory=Counter)
    #: These are the keys that `Tally.add` returned for its mentions.
    keys: list[Key] = field(default_factory=list)

    @property
    def mentions(self) -> int:
        return self.spellings.total()

    @property
    def variants(self) -> list[str]:
        """Its spellings, the commonest first."""
        return [spelling for spelling, _ in self.spellings.most_common()]

    def group_cells(self) -> Record:
        """Return the cells that name it in a table of mentions."""
        return dict(zip(GROUP_COLUMNS, (self.name, self.label), strict=True))


class Tally:
    """Takes documents one at a time, and keeps only their counts.

    With `group`, the variants of a name are one entity. Which names those are is known only at the
    end, so mentions are counted under provisional keys until then.
    """

    def __init__(self, group: bool = False) -> None:
        self.is_grouping = group
        self.has_rules = False
        #: These are the labels of the model that judged the entities, if one did.
        self.sentiments: tuple[str, ...] = ()
        self._names = Variants() if group else Spellings()
        self._mentions: Counter[tuple[Key, str, str, str | None]] = Counter()
        self._texts: Counter[frozenset[Key]] = Counter()

    def add(self, document: Document) -> list[Key]:
        """Count a document, and return the provisional key of each of its entities."""
        self.has_rules = self.has_rules or document.has_rules
        self.sentiments = self.sentiments or document.sentiments
        keys = self._names.keys(document)
        for key, entity in zip(keys, document.entities, strict=True):
            self._mentions[key, entity.text, entity.label, entity.sentiment] += 1
        if self.is_grouping:
            # Two of a text's keys may yet become one entity, which must count the text once.
            self._texts[frozenset(keys)] += 1
        else:
            self._texts.update(frozenset([key]) for key in set(keys))
        return keys

    def entities(self) -> list[EntityCount]:
        """Return the distinct entities, the most frequent first."""
        final_keys = self._names.final_keys(dict.fromkeys(key for key, *_ in self._mentions))
        counts: dict[Key, EntityCount] = defaultdict(EntityCount)
        labels: dict[Key, Counter[str]] = defaultdict(Counter)
        for key, final_key in final_keys.items():
            counts[final_key].keys.append(key)
        for (key, spelling, label, sentiment), mentions in self._mentions.items():
            final_key = final_keys[key]
            counts[final_key].spellings[spelling] += mentions
            counts[final_key].sentiments[sentiment] += mentions
            labels[final_key][label] += mentions
        for keys, texts in self._texts.items():
            for final_key in {final_keys[key] for key in keys}:
                counts[final_key].texts += texts

        for final_key, count in counts.items():
            [(count.label, _)] = labels[final_key].most_common(1)
            count.name = self._names.best_spelling(count.spellings, count.label)
            count.id = final_key.id
        return sorted(counts.values(), key=lambda count: (-count.mentions, -count.texts))

    def by_key(self) -> dict[Key, EntityCount]:
        """Return the entity to which each key from `add` belongs."""
        return {key: count for count in self.entities() for key in count.keys}

    def columns(self) -> list[str]:
        """Return the columns of the table of counts."""
        columns = ["entity", "label", "mentions", "texts"]
        if self.has_rules:
            columns.append("id")
        columns += self.sentiments
        if self.is_grouping:
            columns.append("variants")
        return columns

    def rows(self) -> list[Record]:
        """Return the table of counts."""
        columns = self.columns()
        rows = []
        for count in self.entities():
            cells = {
                **{sentiment: count.sentiments[sentiment] for sentiment in self.sentiments},
                "entity": count.name,
                "label": count.label,
                "mentions": count.mentions,
                "texts": count.texts,
                "id": count.id,
                "variants": count.variants,
            }
            rows.append({column: cells[column] for column in columns})
        return rows
