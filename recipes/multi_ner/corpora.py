"""The corpora of multi-ner, with three types of name, and copies that stand for other languages."""

import random
from dataclasses import replace

from ner_app import read
from ner_app.distillation.passages import text_key
from ner_app.tasks.ner.data import TaggedText
from ner_app.text.spans import Span
from recipes.en_encoder.corpora import coarse_sentence, taught
from recipes.sentences import from_examples
from recipes.switching import ELIDED, Switcher

FILES = {
    "de": "germeval2014/{}.*",
    "pt": "uner_pt_bosque/{}.*",
    "sv": "uner_sv_talbanken/{}.*",
    "en": "uner_en_ewt/{}.*",
    "hr": "uner_hr_set/{}.*",
    "sk": "uner_sk_snk/{}.*",
    "fi": "turku_fi/{}.*",
    "ru": "wikiner_ru/{}.*",
    "ja": "stockmark_ja/train.*",
}
#: Names of any other type are left unmarked.
TYPES = {
    **{name: name for name in ("PER", "ORG", "LOC")},
    "人名": "PER",
    "地名": "LOC",
    **dict.fromkeys(("法人名", "政治的組織名", "その他の組織名"), "ORG"),
}
#: The Japanese corpus has no split. Its texts are put in the order of their hashes, and cut here.
JAPANESE_SPLITS = {"test": (0, 0.2), "dev": (0.2, 0.25), "train": (0.25, 1)}
#: Bosque writes these Portuguese words as their two parts, which no other text does.
CONTRACTIONS = {
    f"{preposition} {article}": stem + article
    for preposition, stem in {"de": "d", "em": "n", "por": "pel"}.items()
    for article in ("o", "a", "os", "as")
}


def gold(corpora, language, split):
    """Return the examples of one split, with people, organisations and places marked."""
    examples = read("ner", next(corpora.glob(FILES[language].format(split)))).examples
    if language == "ja":
        examples = sorted(examples, key=lambda example: text_key(example.text))
        start, end = (int(share * len(examples)) for share in JAPANESE_SPLITS[split])
        examples = examples[start:end]
    return [replace(example, spans=_three_types(example.spans)) for example in examples]


def _three_types(spans):
    return [span._replace(label=TYPES[span.label]) for span in spans if span.label in TYPES]


def sample(examples, count):
    """Draw this many examples. One with names is three times as likely as another."""
    rng = random.Random(0)
    return sorted(examples, key=lambda example: rng.expovariate(3 if example.spans else 1))[:count]


def wikipedia(articles):
    """Return the sentences of English articles that have accented names, as en-ner labels them.

    Those names come from all over Europe.
    """
    sentences = []
    for words, mentions in map(coarse_sentence, taught(articles)):
        if any("À" <= letter <= "ž" for letter in "".join(words)):
            sentences.append((words, [mention for mention in mentions if mention.label in TYPES]))
    return sentences


def code_switched(sentences):
    """Return a code-switched copy of each sentence, which is a pair of words and mentions."""
    switcher = Switcher(words for words, _ in sentences)
    copies = []
    for words, mentions in sentences:
        types = [""] * len(words)
        for first, end, label in mentions:
            types[first:end] = [label] * (end - first)
        copies.append(as_typed(switcher(words, types), mentions))
    return copies


def contracted(examples):
    """Return Bosque's sentences with their contractions joined, as Portuguese is written."""
    copies = []
    for words, mentions in from_examples(examples):
        edges = {place for first, end, _ in mentions for place in (first, end)}
        words = list(words)
        for place in range(1, len(words)):
            pair = f"{words[place - 1]} {words[place]}"
            if pair in CONTRACTIONS and place not in edges:
                words[place - 1 : place + 1] = ["", CONTRACTIONS[pair]]
        copies.append(as_typed(words, mentions))
    return copies


def as_typed(words, mentions):
    """Join words into raw text. An elided word gets no space, so the tokenizer learns to cut it."""
    text = ""
    starts = []
    for word in words:
        starts.append(len(text))
        text += word if word in ("", *ELIDED) else word + " "
    spans = [
        Span(starts[first], starts[end - 1] + len(words[end - 1]), label)
        for first, end, label in mentions
    ]
    return TaggedText(text.rstrip(), spans)
