"""Sentences as words and mentions, and the ways in and out of that form."""

from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.sentences import Mention, Sentence, to_sentences
from ner_app.text.spans import Span, join_tokens
from recipes.plain_text import TOKENIZER


def from_examples(examples, tokenizer=TOKENIZER):
    return list(to_sentences(examples, tokenizer))


def to_example(sentence):
    text, tokens = join_tokens(sentence.words)
    spans = [Span(tokens[m.first][0], tokens[m.end - 1][1], m.label) for m in sentence.mentions]
    return TaggedText(text, spans, tokens)


def joined(pieces):
    """One sentence from pairs of some words and their label, which is None outside names."""
    words, mentions = [], []
    for some, label in pieces:
        if label:
            mentions.append(Mention(len(words), len(words) + len(some), label))
        words += some
    return Sentence(words, mentions)


def pieces_of(sentence):
    """Undo `joined`. Each name is a piece, and so is each word outside the names."""
    words, mentions = sentence
    pieces = []
    previous_end = 0
    for first, end, label in mentions:
        pieces += [([word], None) for word in words[previous_end:first]]
        pieces.append((words[first:end], label))
        previous_end = end
    return pieces + [([word], None) for word in words[previous_end:]]


def from_spans(texts_and_spans, tokenizer=TOKENIZER):
    """Yield a sentence for each pair of a text and its spans, unless a span cuts a token."""
    for text, spans in texts_and_spans:
        tokens = tokenizer.tokens(text)
        firsts = {start: index for index, (start, _) in enumerate(tokens)}
        ends = {end: index + 1 for index, (_, end) in enumerate(tokens)}
        if all(start in firsts and end in ends for start, end, *_ in spans):
            mentions = [Mention(firsts[start], ends[end], label) for start, end, label, *_ in spans]
            yield Sentence([text[start:end] for start, end in tokens], mentions)
