"""Altered copies of labelled sentences, which keep their labels: data augmentation."""

from recipes.plain_text import words_of
from recipes.sentences import joined, pieces_of

_SMALL_WORDS = set("a an the and or but of in on at to for by with as from 's n't".split())
_SPEAKERS = ("He", "She", "They", "The sign", "My mother", "The report", "I")
_VERBS_OF_SAYING = ("said", "wrote", "replied", "shouted", "added", "asked")
_ARTICLES = ("The", "A", "These", "Some", "My", "Our")
# These are pairs of what stands before and after a name, and a whole sentence.
_AROUND_A_NAME = (
    ("<b>", "</b>"),
    ("<strong>", "</strong>"),
    ("<em>", "</em>"),
    ('<a href="/more">', "</a>"),
    ("**", "**"),
    ("*", "*"),
    ("_", "_"),
    ("[", "](https://example.org/page)"),
)
_AROUND_A_SENTENCE = (("<p>", "</p>"), ("<li>", "</li>"), ("<td>", "</td>"), (">", ""), ("", ""))


def quoted(sentence, rng):
    """Put the sentence in someone's mouth, where its first word has a capital in mid-sentence."""
    opening = f'{rng.choice(_SPEAKERS)} {rng.choice(_VERBS_OF_SAYING)}{rng.choice(",,:")} "'
    return joined([(words_of(opening), None), *pieces_of(sentence), (['"'], None)])


def marked_up(sentence, rng):
    """Put HTML or Markdown around the sentence, around half of its names and some other words."""
    opening, closing = rng.choice(_AROUND_A_SENTENCE)
    pieces = [(words_of(opening), None)]
    for words, label in pieces_of(sentence):
        # If only names were ever marked, the marks alone would pass for a sign of one.
        if rng.random() < (0.5 if label else 0.04):
            before, after = rng.choice(_AROUND_A_NAME)
            pieces += [(words_of(before), None), (words, label), (words_of(after), None)]
        else:
            pieces.append((words, label))
    return joined([*pieces, (words_of(closing), None)])


def as_headline(sentence):
    """Give every word but the small ones a capital, and drop the full stop."""
    pieces = []
    for words, label in pieces_of(sentence):
        capitalised = [w if w in _SMALL_WORDS else w[0].upper() + w[1:] for w in words]
        pieces.append((capitalised, label))
    return joined(pieces[:-1] if pieces[-1] == (["."], None) else pieces)


def without_article(sentence):
    """Turn "The rose gardens are…" into "Rose gardens are…", whose capital marks no name.

    It returns None for a sentence of any other form.
    """
    if len(sentence.words) < 4 or any(mention.first < 2 for mention in sentence.mentions):
        return None
    ([article], _), ([noun], _), *rest = pieces_of(sentence)
    if article not in _ARTICLES or not noun.islower():
        return None
    return joined([([noun.capitalize()], None), *rest])
