"""Makes new examples out of others, by swapping the words of spans and by joining clauses."""

from ner_app.tasks.spans.data import LabelledSpans
from ner_app.text.spans import Span

# A joint comes before the first clause and between the two.
_AGREEING_JOINTS = [("", ", and "), ("", " and "), ("", ", "), ("", "; "), ("", " - ")]
_CONTRASTING_JOINTS = [
    *[("", ", but "), ("", " but ")] * 2,
    *[("", " while "), ("", ", while "), ("", ", "), ("", "; "), ("", " and "), ("", " as ")],
    *[("", ", although "), ("", ", though "), ("", ", yet "), ("", ", however ")],
    *[("although ", ", "), ("while ", ", ")],
]


def from_pieces(pieces):
    """Make an example from pairs of some text and its class, or None."""
    text = ""
    spans = []
    for words, label in pieces:
        if label:
            spans.append(Span(len(text), len(text) + len(words), label.lower()))
        text += words
    return LabelledSpans(text, spans)


def pieces_of(example):
    """Undo `from_pieces`. Of spans that overlap, only the first is kept."""
    pieces = []
    position = 0
    for start, end, label in example.spans:
        if start >= position:
            pieces += [(example.text[position:start], None), (example.text[start:end], label)]
            position = end
    return [*pieces, (example.text[position:], None)]


def swapped(example, replace_words):
    """Replace each span's words, so that the model must judge by the context and not by a name."""
    pieces = pieces_of(example)
    return from_pieces((replace_words(text) if label else text, label) for text, label in pieces)


def joined(first, second, rng):
    """Join two clauses in one sentence, in which each span keeps its own class."""
    agree = first.spans[0].label == second.spans[0].label
    opening, joint = rng.choice(_AGREEING_JOINTS if agree else _CONTRASTING_JOINTS)
    return from_pieces([(opening, None), *pieces_of(first), (joint, None), *pieces_of(second)])


def as_sentence(clause, rng):
    """Give most clauses a capital and a full stop."""
    text = clause.text
    if rng.random() < 0.85:
        text = text[0].upper()[0] + text[1:]
    return LabelledSpans(text + rng.choice([".", ".", ".", ".", "!", ""]), clause.spans)


def sentences(clauses, count, rng):
    """Yield `count` sentences, half of which join two of the clauses."""
    for _ in range(count):
        clause = rng.choice(clauses)
        if rng.random() < 0.5:
            clause = joined(clause, rng.choice(clauses), rng)
        yield as_sentence(clause, rng)
