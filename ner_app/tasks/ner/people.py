"""Works out which person a short name means, so that redaction gives each person one number.

A name is held as the set of its words, so "Lovelace, Ada" and "Ada Lovelace" are the same. A short
name joins a fuller one only where there is no doubt, because `restore` would otherwise put one
person's name to what was said of another.
"""

import re
from collections.abc import Iterable

from ner_app.rules.matchers import Match, name_words, phrase_key
from ner_app.rules.normalising import plain_spelling

Name = frozenset[str]

# A name with more namesakes than this is too common to join to any, which keeps the time linear.
_MAX_NAMESAKES = 64
# A title tells apart a couple who share a surname.
_TITLE = re.compile(
    r"\b(?:(?P<man>mr|sir|herrn?|monsieur|señor)|(?P<woman>mrs|ms|miss|frau|madame|mme|señora))\b"
    r"\.?\s*",
    re.IGNORECASE,
)
_TITLE_REACH = 16  # A title starts at most this many characters before its name.


def name_of(spelling: str) -> Name:
    """Return a name's words in lower case. `AdaLovelace` has two, and `MacDonald` has one."""
    # Put a space before a capitalised word that follows two small letters, except after "Mac".
    spaced = re.sub(r"(?<=[a-z]{2})(?<!Mac)(?=[A-Z][a-z])", " ", spelling)
    return frozenset(phrase_key(word) for word in name_words(spaced))


def title_at(text: str, match: Match) -> str | None:
    """Return "man" or "woman" if a title that says so opens this name or stands just before it."""
    for title in _TITLE.finditer(text, max(0, match.start - _TITLE_REACH), match.end):
        if title.start() <= match.start <= title.end():
            return title.lastgroup
    return None


class _NameIndex:
    """Names, listed under each of their words."""

    def __init__(self) -> None:
        self._names_with: dict[str, list[Name]] = {}

    def add(self, name: Name) -> None:
        for word in name:
            self._names_with.setdefault(word, []).append(name)

    def people_called(self, name: Name) -> list[Name]:
        """Return the fullest name of each person whose name has these words and more."""
        # A fuller name has all these words, so it is enough to search under the rarest one.
        namesakes = min((self._names_with.get(word, []) for word in name), key=len)
        if len(namesakes) > _MAX_NAMESAKES:
            return []
        fuller = [other for other in namesakes if name < other]
        return [person for person in fuller if not any(person < other for other in fuller)]


class People:
    """The names that a run has met, and the titles that came with them."""

    def __init__(self) -> None:
        #: This is the first spelling of each name.
        self.spellings: dict[Name, str] = {}
        self._titles: dict[Name, set[str]] = {}
        self._in_run = _NameIndex()
        self._in_line = _NameIndex()

    def add(self, spelling: str, title: str | None = None) -> Name:
        name = name_of(spelling)
        if name not in self.spellings:
            self.spellings[name] = spelling
            self._in_run.add(name)
        if title:
            self._titles.setdefault(name, set()).add(title)
        return name

    def add_mention(self, text: str, match: Match) -> Name:
        return self.add(plain_spelling(text[match.start : match.end]), title_at(text, match))

    def start_line(self, text: str, mentions: Iterable[Match]) -> None:
        """Note whom the next line names, since its short names most likely mean those people."""
        self._in_line = _NameIndex()
        for name in dict.fromkeys(self.add_mention(text, match) for match in mentions):
            self._in_line.add(name)

    def meant_by(self, name: Name, title: str | None) -> Name:
        """Return the fullest name of the one person who fits, or else the name as it is."""
        for index in self._in_line, self._in_run:
            people = [
                person for person in index.people_called(name) if self._fits(person, name, title)
            ]
            if len(people) > 1:
                return name
            if people:
                [person] = people
                # The run may know a still fuller form of the name that this line gives.
                fuller_forms = self._in_run.people_called(person)
                if len(fuller_forms) == 1:
                    [person] = fuller_forms
                return person if self._fits(person, name, title) else name
        return name

    def _fits(self, person: Name, short_name: Name, title: str | None) -> bool:
        if title is None:
            return True
        if person in self._titles:
            return title in self._titles[person]
        # If there are both a Mr and a Mrs Lee, a Sam Lee who has no title could be either.
        return len(self._titles.get(short_name, ())) < 2
