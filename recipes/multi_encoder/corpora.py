"""The multilingual encoder's corpora, as sentences with labels for one or more heads.

Every language labels the head `names` with the same four types, which makes the network give a
name the same state in any of them. No label here is under share-alike terms.
"""

from itertools import pairwise

import jieba.posseg

import ner_app
from ner_app import LabelledSentence
from recipes import chinese as chinese_texts
from recipes.en_encoder.corpora import LONGEST, bioes, for_head, mentions_of, taught
from recipes.plain_text import TOKENIZER
from recipes.sentences import from_examples
from recipes.teaching import SCRATCH, answers

NAMES = "names"
#: GermEval also marks adjectives made from names, and compounds that hold one. Other corpora
#: disagree about those, so their tags stay unknown.
GERMAN_TYPES = {"PER": "PER", "ORG": "ORG", "LOC": "LOC", "OTH": "MISC"}
#: This spells Russian much as Czech and Croatian are spelt.
_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"
_LATIN = "a,b,v,g,d,e,jo,ž,z,i,j,k,l,m,n,o,p,r,s,t,u,f,h,c,č,š,šč,,y,,e,ju,ja".split(",")
_SMALL_LETTERS = dict(zip(_CYRILLIC, _LATIN, strict=True))
_CAPITALS = {letter.upper(): latin.capitalize() for letter, latin in _SMALL_LETTERS.items()}
TRANSLITERATION = str.maketrans(_SMALL_LETTERS | _CAPITALS)


def annotated(corpora, pattern):
    """Return the sentences of a corpus with its own entities."""
    return from_examples(ner_app.read("ner", next(corpora.glob(pattern))).examples)


def german(corpora):
    """Yield GermEval's training set, under the shared types and under its own."""
    for words, mentions in annotated(corpora, "germeval2014/train.*"):
        shared = [(first, end, GERMAN_TYPES.get(label)) for first, end, label in mentions]
        labels = {NAMES: bioes(len(words), shared), "germeval": bioes(len(words), mentions)}
        yield LabelledSentence(words, labels)


def russian(corpora):
    return for_head(NAMES, annotated(corpora, "wikiner_ru/train.*"))


def english(texts, titles=None):
    """Yield the texts' sentences as the English encoder has them, with en-ner's tags as `names`."""
    for words, labels in taught(texts, titles):
        labels[NAMES] = labels.pop("en-ner")
        yield LabelledSentence(words, labels)


def switched(sentences, switcher, head=NAMES):
    """Yield a code-switched copy of each sentence. `head` says where its names are."""
    for words, labels in sentences:
        # A word with an unknown tag may be a name, so it is left as alone as a person's is.
        types = ["PER" if tag is None else tag[2:] for tag in labels[head]]
        yield LabelledSentence(switcher(words, types), labels)


def transliterated(sentences):
    """Yield Russian in Latin letters, which shows names with case endings in that script."""
    for words, labels in sentences:
        yield LabelledSentence([word.translate(TRANSLITERATION) or word for word in words], labels)


def chinese(corpora):
    """Yield Wikipedia's sentences with zh-ner's names, and with jieba's words and their parts."""
    text = chinese_texts.wikipedia(corpora).translate(chinese_texts.simplified_codes())
    paragraphs = [
        line for line in text.split("\n") if line and not chinese_texts.is_held_out(corpora, line)
    ]
    names = answers("zh-ner-with-vote", _chinese_names, paragraphs, SCRATCH)
    parts = answers("jieba", _chinese_words, paragraphs, SCRATCH)
    for paragraph, name_spans, word_spans in zip(paragraphs, names, parts, strict=True):
        tokens = TOKENIZER.split([paragraph])
        starts = tokens.starts.tolist()
        words = [word for word in mentions_of(word_spans, starts) if word.first < word.end]
        tags = {
            NAMES: bioes(len(starts), mentions_of(name_spans, starts)),
            "chinese_words": bioes(len(starts), words),
        }
        openings = tokens.opens_sentence.nonzero()[0].tolist()
        for first, end in pairwise([*openings, len(starts)]):
            # A longer sentence is cut into parts, since Chinese ones run on over many commas.
            for start in range(first, end, LONGEST):
                part = slice(start, min(start + LONGEST, end))
                yield LabelledSentence(tokens.words[part], {n: tags[n][part] for n in tags})


def chinese_fine_types(corpora):
    """Yield MultiCoNER's Chinese sentences in simplified script."""
    sentences = for_head("multiconer", annotated(corpora, "multiconer2_zh/train.*"))
    for words, labels in sentences:
        words = [word.translate(chinese_texts.simplified_codes()) for word in words]
        if not chinese_texts.is_held_out(corpora, "".join(words)):
            yield LabelledSentence(words, labels)


def _chinese_names(texts):
    for document in chinese_texts.first_tagger().pipe(texts, context=True):
        yield [[entity.start, entity.end, entity.label] for entity in document.entities]


def _chinese_words(texts):
    for text in texts:
        spans = []
        start = 0
        for word, part_of_speech in jieba.posseg.cut(text, HMM=False):
            # The first letter of jieba's tag is the coarse part of speech.
            spans.append([start, start + len(word), part_of_speech[0]])
            start += len(word)
        yield spans
