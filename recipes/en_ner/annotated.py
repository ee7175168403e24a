"""Corpora that people labelled, brought to en-ner's conventions."""

from ner_app import read
from ner_app.tasks.ner.sentences import Sentence
from recipes import english_pool
from recipes.en_ner.conventions import unmarked
from recipes.plain_text import Wikigold
from recipes.sentences import from_examples, from_spans, to_example

_LEAST_MISC_SCORE = 0.5


def web(corpora, conventions, split="train"):
    sentences = from_examples(read("ner", corpora / f"uner_en_ewt/{split}.iob2").examples)
    return list(map(conventions.applied, _with_misc(sentences)))


def tweets(corpora, conventions, split="train"):
    sentences = from_examples(read("ner", corpora / f"btc/{split}.conll").examples)
    return [_without_handles(conventions.applied(sentence)) for sentence in _with_misc(sentences)]


def encyclopedia(corpora, conventions):
    """Return Re-DocRED without WikiGold's articles, and without the common nouns that it marks."""
    files = [corpora / f"redocred/{split}.conll" for split in ("dev", "test")]
    examples = read("ner", files).examples
    held_out = Wikigold(corpora)
    shared = {example.document for example in examples if held_out.has("", example.text)}
    sentences = []
    for words, mentions in from_examples([e for e in examples if e.document not in shared]):
        names = [m for m in mentions if not "".join(words[m.first : m.end]).islower()]
        sentences.append(conventions.applied(Sentence(words, names)))
    return sentences


def _without_handles(sentence):
    """CoNLL has no handles, so none is a name here."""
    words = sentence.words

    def is_handle(first):
        return words[first].startswith("@") or (first > 0 and words[first - 1] == "@")

    return Sentence(words, [m for m in sentence.mentions if not is_handle(m.first)])


def _with_misc(sentences):
    """These corpora lack MISC, so the earlier tagger supplies it where people marked nothing."""
    texts = [to_example(sentence).text for sentence in sentences]
    guessed = english_pool.earlier_entities("en-ner", texts)
    for sentence, text, entities in zip(sentences, texts, guessed, strict=True):
        misc = [e for e in entities if e[2] == "MISC" and e[3] >= _LEAST_MISC_SCORE]
        guess = next(from_spans([(text, misc)]), None)
        if guess and guess.words == sentence.words:
            free = set(unmarked(sentence))
            added = [m for m in guess.mentions if free.issuperset(range(m.first, m.end))]
            sentence = Sentence(sentence.words, sorted(sentence.mentions + added))
        yield sentence
