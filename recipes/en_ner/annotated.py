"""Corpora that people labelled, brought to CoNLL's conventions with BERT's help."""

from ner_app.data.reading import read
from ner_app.training.sentences import Sentence
from recipes.en_ner.sentences import from_examples, taught
from recipes.plain_text import Wikigold

_TITLES = set("mr mrs ms miss dr prof sir lord lady president senator the".split())


def web(corpora, split="train"):
    return _reconciled(from_examples(read("ner", corpora / f"uner_en_ewt/{split}.iob2").examples))


def tweets(corpora, split="train"):
    sentences = from_examples(read("ner", corpora / f"btc/{split}.conll").examples)
    return list(map(without_handles, _reconciled(sentences)))


def encyclopedia(corpora):
    examples = [e for s in ("dev", "test") for e in _read_redocred(corpora, s)]
    sentences, held_out = from_examples(examples), Wikigold(corpora)
    shared = {
        example.document
        for example, sentence in zip(examples, sentences, strict=True)
        if held_out.has("", [sentence.words])
    }
    return _reconciled(
        [s for e, s in zip(examples, sentences, strict=True) if e.document not in shared]
    )


def _read_redocred(corpora, split):
    return read("ner", corpora / f"redocred/{split}.conll").examples


def without_handles(sentence):
    """CoNLL has no handles, so none is a name here."""
    words = sentence.words

    def is_handle(first):
        return words[first].startswith("@") or (first > 0 and words[first - 1] == "@")

    return Sentence(words, [m for m in sentence.mentions if not is_handle(m.first)])


def _reconciled(sentences):
    guesses = taught([sentence.words for sentence in sentences])
    return [_merged(*pair) for pair in zip(sentences, guesses, strict=True)]


def _merged(gold, guess):
    """MISC is BERT's, where people marked nothing or took a nationality for a place or a group."""
    misc = [mention for mention in guess.mentions if mention.label == "MISC"]
    extents = {mention[:2] for mention in misc}
    kept = []
    for mention in gold.mentions:
        while mention.end - mention.first > 1 and _is_title(gold.words[mention.first], mention):
            mention = mention._replace(first=mention.first + 1)
        is_adjective = mention.label != "PER" and mention[:2] in extents
        is_adjective &= gold.words[mention.end - 1].lower().endswith(_NATIONALITY_ENDINGS)
        kept.append(mention._replace(label="MISC") if is_adjective else mention)
    taken = {place for mention in kept for place in range(mention.first, mention.end)}
    kept += [m for m in misc if taken.isdisjoint(range(m.first, m.end))]
    return Sentence(gold.words, sorted(kept))


_NATIONALITY_ENDINGS = tuple(
    "an ans ish ese i is ch ek eks ss ic et on ons ab abs sh im ims".split()
)


def _is_title(word, mention):
    return mention.label == "PER" and word.lower().rstrip(".") in _TITLES
