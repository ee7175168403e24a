"""Decides which mentions are variants of one name, as `--group` does. In doubt, two stay apart.

This is rule-based alias resolution, in two passes. Within each text, a surname or an acronym takes
the long name that it stands for there. When all texts are read, each distinct name is resolved by
look-ups in tables. No two names are ever compared, so the time is linear in the mentions.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from ner_app.rules.matchers import phrase_key

if TYPE_CHECKING:
    from ner_app.tasks.ner.results import Document, Entity

_PERSON_LABELS = frozenset(["per", "pers", "person"])
_PLACE_LABELS = frozenset(["loc", "location", "gpe", "geo"])

# Each company suffix has its family. Siemens AG and Siemens Ltd are two companies, while people
# write Corp and Inc for the same one. "Co" is used everywhere, so its family is empty.
_SUFFIX_FAMILIES = {
    **dict.fromkeys(["co", "company"], ""),
    **dict.fromkeys(["inc", "incorporated", "corp", "corporation", "llc"], "inc"),
    **dict.fromkeys(["ltd", "limited", "plc", "pvt", "pty", "pte", "llp"], "ltd"),
    **{suffix: suffix for suffix in "ag gmbh kgaa se sa spa nv bv ab asa oy oyj".split()},
}
# As a word of its own, "Spa" is no suffix. Only its full stops make it one.
_SUFFIX_WITH_STOPS = "spa"
_TITLES = frozenset("mr mrs ms miss dr prof sir president".split())
# An acronym may leave these words out.
_SMALL_WORDS = frozenset("of for and the on in to de".split())
_LONGEST_ACRONYM = 10

# These match "U.S.A." and "J. K.", a full stop that ends a word, and a hyphen between two words.
_INITIALS = re.compile(r"(?<![\w.@/])[^\W\d_](?:\. ?[^\W\d_](?![\w@]))+(?!\.\w)")
_FINAL_STOP = re.compile(r"(?<=[^\W\d_]) ?\.(?!\w)")
_HYPHEN = re.compile(r"(?<=[^\W\d_]{2}) - (?=[^\W\d_]{2})")
_POSSESSIVE = re.compile(r" ' s$|(?<=s) '$")


class Name(NamedTuple):
    """A spelling in its normal forms. The examples are for "The Boeing Co.'s"."""

    full: str  # boeing co ' s
    owner: str  # boeing co
    stem: str  # boeing
    suffix_family: str


class Key(NamedTuple):
    """What the mentions of one entity have in common."""

    name: Name | str | None = None
    id: str | None = None
    label: str | None = None


@lru_cache(1 << 16)
def normal_forms(spelling: str) -> Name:
    """Return a spelling without its case, full stops and article, and then without its endings."""
    text = _INITIALS.sub(lambda match: re.sub(r"[. ]", "", match[0]), spelling)
    has_initials = text != spelling
    full = phrase_key(_FINAL_STOP.sub("", text))
    if "@" not in full and "/" not in full:  # A hyphen tells two addresses apart.
        full = _HYPHEN.sub(" ", full)
    full = full.replace(" & ", " and ").removeprefix("the ")
    owner = _POSSESSIVE.sub("", full)

    words = owner.split()
    families = []
    while len(words) > 1 and words[-1] in _SUFFIX_FAMILIES:
        if words[-1] == _SUFFIX_WITH_STOPS and not has_initials:
            break
        families.append(_SUFFIX_FAMILIES[words.pop()])
        if len(words) > 1 and words[-1] in (",", "and"):
            words.pop()
    return Name(full, owner, " ".join(words), next(filter(None, families), ""))


class Spellings:
    """Joins the mentions of a label that share a rule's id, or differ only in case and spacing."""

    def keys(self, document: Document) -> list[Key]:
        """Return a provisional key for each of a document's entities."""
        return [
            Key(None if entity.id else phrase_key(entity.text), entity.id, entity.label)
            for entity in document.entities
        ]

    def final_keys(self, keys: Collection[Key]) -> dict[Key, Key]:
        """Return the key of the entity to which each provisional key belongs."""
        return {key: key for key in keys}

    def best_spelling(self, spellings: Counter[str], label: str) -> str:
        """Choose what to call an entity."""
        [(spelling, _)] = spellings.most_common(1)
        return spelling


class Variants(Spellings):
    """Also joins a name's other forms, whatever labels they were given."""

    def __init__(self) -> None:
        self._labels: dict[str, Counter[str]] = defaultdict(Counter)  # by a name's full form
        self._ids: dict[Name, set[str]] = defaultdict(set)
        self._suffix_families: dict[str, set[str]] = defaultdict(set)  # by stem
        self._people: dict[str, dict[str, Name]] = defaultdict(dict)  # by each of their words
        self._expansions: dict[str, dict[str, Name]] = defaultdict(dict)  # by their acronym

    def keys(self, document: Document) -> list[Key]:
        entities = document.entities
        names = [normal_forms(entity.text) for entity in entities]
        people = _people_by_word(entities, names)
        expansions = _expansions_by_acronym(document, names)
        for word, holders in people.items():
            self._people[word].update(holders)
        for acronym, long_names in expansions.items():
            self._expansions[acronym].update(long_names)

        keys = []
        for entity, name in zip(entities, names, strict=True):
            self._labels[name.full][entity.label] += 1
            if name.suffix_family:
                self._suffix_families[name.stem].add(name.suffix_family)
            if entity.id:
                self._ids[name].add(entity.id)
                keys.append(Key(id=entity.id))
            elif _is_person(entity.label):
                keys.append(Key(_full_name(name.owner, people) or name))
            else:
                keys.append(Key(_only(expansions.get(name.stem)) or name))
        return keys

    def final_keys(self, keys: Collection[Key]) -> dict[Key, Key]:
        ids: dict[str, set[str]] = defaultdict(set)
        for name, name_ids in self._ids.items():
            ids[self._resolved(name)] |= name_ids

        final_keys = {}
        for key in keys:
            final_keys[key] = key
            if isinstance(key.name, Name):
                # A name that rules gave one id joins that. Between two ids it cannot choose.
                resolved = self._resolved(key.name)
                rule_ids = ids.get(resolved, ())
                final_keys[key] = Key(id=min(rule_ids)) if len(rule_ids) == 1 else Key(resolved)
        return final_keys

    def best_spelling(self, spellings: Counter[str], label: str) -> str:
        """Choose the commonest, but avoid a possessive, a surname and an ambiguous acronym."""

        def merit(spelling: str) -> tuple[bool, bool, int]:
            name = normal_forms(spelling)
            is_surname = _is_person(label) and " " not in name.owner
            is_ambiguous = len(self._expansions.get(name.stem, ())) > 1
            return not (is_surname or is_ambiguous), name.full == name.owner, spellings[spelling]

        return max(spellings, key=merit)

    def _resolved(self, name: Name) -> str:
        """Return the form that a name shares with its variants in all the texts."""
        label = self._label_of(name.full)
        form = self._without_endings(name)
        if _is_person(label):
            long_name = _full_name(form, self._people)
        else:
            long_name = _only(self._expansions.get(form))
        # "US" is not United Spirits wherever it stands, though one text may use it so.
        if long_name and _is_place(label) == _is_place(self._label_of(long_name.full)):
            return self._without_endings(long_name)
        return form

    def _without_endings(self, name: Name) -> str:
        """Drop a possessive and a company's suffix, unless what is left names something else."""
        label = self._label_of(name.full)
        if _is_person(label) != _is_person(self._label_of(name.owner) or label):
            return name.full  # Wendy's is not Wendy.
        if name.stem == name.owner or _is_person(label):
            return name.owner
        stem_label = self._label_of(name.stem)
        is_other_kind = _is_person(stem_label) or _is_place(stem_label)  # India Inc is not India.
        if is_other_kind or len(self._suffix_families.get(name.stem, ())) > 1:
            return f"{name.stem} ({name.suffix_family})"
        return name.stem

    def _label_of(self, form: str) -> str:
        """Return the commonest label of a form, or "" if no mention has that form."""
        labels = self._labels.get(form)
        return max(labels, key=labels.__getitem__) if labels else ""


def _is_person(label: str) -> bool:
    return label.casefold() in _PERSON_LABELS


def _is_place(label: str) -> bool:
    return label.casefold() in _PLACE_LABELS


def _only(names: dict[str, Name] | None) -> Name | None:
    """Return the name if there is exactly one."""
    return next(iter(names.values())) if names and len(names) == 1 else None


# Surnames


def _people_by_word(entities: Sequence[Entity], names: list[Name]) -> dict[str, dict[str, Name]]:
    """Return the full names of a text's people, under each of their words."""
    people: dict[str, dict[str, Name]] = defaultdict(dict)
    for entity, name in zip(entities, names, strict=True):
        words = name.owner.split()
        if _is_person(entity.label) and sum(word not in _TITLES for word in words) > 1:
            for word in words:
                people[word][name.owner] = name
    return people


def _full_name(surname: str, people: dict[str, dict[str, Name]]) -> Name | None:
    """Return the one full name that holds this word, if it ends with it."""
    holder = _only(people.get(surname))
    return holder if holder and holder.owner.endswith(f" {surname}") else None


# Acronyms


def _expansions_by_acronym(document: Document, names: list[Name]) -> dict[str, dict[str, Name]]:
    """Return the long names that a text's acronyms stand for in that text."""
    mentions = list(zip(document.entities, names, strict=True))
    acronyms = {name.stem for entity, name in mentions if _is_acronym(entity, name)}
    expansions: dict[str, dict[str, Name]] = defaultdict(dict)
    if not acronyms:
        return expansions

    for entity, name in mentions:
        if not _is_person(entity.label):
            for initials in _initials(name) & acronyms:
                expansions[initials][name.stem] = name

    # Where one of the two follows the other in brackets, the acronym may take inner letters too.
    for (first, first_name), (second, second_name) in pairwise(mentions):
        if document.text[first.end : second.start].strip() == "(" and not _is_person(first.label):
            for short, long in (first_name, second_name), (second_name, first_name):
                if short.stem in acronyms and _abbreviates(short.stem, long.owner):
                    expansions[short.stem][long.stem] = long
    return expansions


def _is_acronym(entity: Entity, name: Name) -> bool:
    """Say whether a mention is a few letters that are written as capitals."""
    if not (2 <= len(name.stem) <= _LONGEST_ACRONYM and name.stem.isalpha()):
        return False
    return name.stem.upper() in entity.text.replace(".", "")


def _initials(name: Name) -> set[str]:
    """Return the acronyms that a name may have, with and without its small words and suffix."""
    acronyms = set()
    for form in name.owner, name.stem:
        words = form.replace(" ' s ", " ").split()
        words = [word for word in words if word.isalpha()]
        acronyms.add("".join(word[0] for word in words))
        acronyms.add("".join(word[0] for word in words if word not in _SMALL_WORDS))
    return acronyms


def _abbreviates(acronym: str, long_form: str) -> bool:
    """Say whether a name of several words starts as the acronym does, and has its letters in order.

    This is the test of Schwartz and Hearst's algorithm.
    """
    letters = iter(long_form)  # Each `in` consumes the iterator up to its match.
    is_subsequence = all(letter in letters for letter in acronym)
    return " " in long_form and acronym[0] == long_form[0] and is_subsequence
