"""The encoder's corpora, as sentences with labels for one or more heads.

No label here is under share-alike terms, and no sentence shares text with a measured corpus.
"""

import csv
import gzip
import json
import random
import re
from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from ner_app import LabelledSentence, read
from ner_app.tasks.ner.sentences import Mention, Sentence
from recipes import english_pool
from recipes.en_encoder import subjects, teachers
from recipes.en_encoder.texts import held_out
from recipes.grammar import Grammar
from recipes.plain_text import TOKENIZER, words_of
from recipes.sentences import from_examples
from recipes.templates import lists_for, tokenised

LONGEST = 80  # Longer sentences are mostly lists, and would slow the loop over time.
TEMPLATE_COUNTS = {
    "layout": 24_000,
    "line": 6_000,
    "table": 12_000,
    "everyday": 6_000,
    "two_uses": 4_000,
    "hyphens": 1_500,
    "not_names": 1_500,
}
WRAPPERS = (("<p>", "</p>"), ("<li>", "</li>"), (">", ""), ("-", ""), ("*", ""), ("Note:", ""))
SMALL_WORDS = set("a an the and or of in on at to for by with from de la van von 's".split())
#: MultiCoNER's types whose mentions are common nouns.
COMMON_TYPES = set(
    "AnatomicalStructure Clothing Disease Drink Food MedicalProcedure Medication/Vaccine "
    "OtherPROD Symptom".split()
)


def bioes(length, mentions):
    """Return a tag for each word. The words of a mention with no label get None."""
    tags = ["O"] * length
    for first, end, label in mentions:
        if label is None:
            tags[first:end] = [None] * (end - first)
        elif end - first == 1:
            tags[first] = f"S-{label}"
        else:
            tags[first:end] = [f"B-{label}", *[f"I-{label}"] * (end - first - 2), f"E-{label}"]
    return tags


def for_head(head, sentences):
    """Yield sentences with their mentions as this head's tags."""
    for words, mentions in sentences:
        if 0 < len(words) <= LONGEST:
            yield LabelledSentence(words, {head: bioes(len(words), mentions)})


def taught(texts, titles=None, whole=False):
    """Yield each text's sentences with both taggers' labels, or the `whole` text as one.

    Given the `titles` of articles, mentions of their subjects also say what the subject is.
    """
    entities = {
        name: english_pool.earlier_entities(name, texts) for name in english_pool.EARLIER_TAGGERS
    }
    known_subjects = subjects.Subjects(titles) if titles else None
    for number, text in enumerate(texts):
        tokens = TOKENIZER.split([text])
        starts = tokens.starts.tolist()
        spans = {name: entities[name][number] for name in entities}
        tags = {name: bioes(len(starts), mentions_of(spans[name], starts)) for name in spans}
        if known_subjects:
            tags["subjects"] = [None] * len(starts)
            for first, end, label in mentions_of(
                known_subjects.spans(text, spans["en-ner"]), starts
            ):
                tags["subjects"][first:end] = [label] * (end - first)
        openings = [0] if whole else tokens.opens_sentence.nonzero()[0].tolist()
        for first, end in pairwise([*openings, len(starts)]):
            if 0 < end - first <= LONGEST:
                labels = {
                    name: tags[name][first:end] for name in tags if any(tags[name][first:end])
                }
                yield LabelledSentence(tokens.words[first:end], labels)


def mentions_of(spans, starts):
    """Turn spans of characters into mentions, given where each token starts."""
    return [
        Mention(bisect_left(starts, start), bisect_left(starts, end), label)
        for start, end, label, *_ in spans
    ]


def with_syntax(sentences, spacy_model):
    """Add spaCy's parts of speech, dependency labels and noun phrases."""
    sentences = list(sentences)
    parses = teachers.syntax(spacy_model, [sentence.words for sentence in sentences])
    for (words, labels), parse in zip(sentences, parses, strict=True):
        phrases = bioes(len(words), [(first, end, "NP") for first, end in parse["phrases"]])
        syntax = {"parts": parse["parts"], "relations": parse["relations"], "phrases": phrases}
        yield LabelledSentence(words, {**labels, **syntax})


def classified(corpora, classes_by_text):
    """Yield texts with the classes that people gave them, and with the taggers' labels."""
    texts = [
        text
        for text in classes_by_text
        if 0 < len(words_of(text)) <= LONGEST and not held_out(corpora).has(text)
    ]
    for text, (words, labels) in zip(texts, taught(texts, whole=True), strict=True):
        yield LabelledSentence(words, {**labels, **classes_by_text[text]})


def tweets(corpora):
    """Return each tweet's sentiment by its text."""
    examples = read("sentiment", corpora / "semeval_tweets/train.jsonl.gz").examples
    return {example.text: {"tweet_sentiment": example.label} for example in examples}


def reviews(corpora):
    """Return each restaurant review's stars by its text."""
    rows = json.loads(gzip.decompress((corpora / "cebab/train.json.gz").read_bytes()))
    rated = (row for row in rows if row["review_majority"].isdigit())
    return {row["description"]: {"stars": row["review_majority"]} for row in rated}


def comments(corpora, grammar):
    """Return Reddit comments' classes. A name stands wherever the corpus hid one."""
    classes = defaultdict(dict)
    for example in read("sentiment", corpora / "goemotions/train.csv").examples:
        classes[example.text]["comment_sentiment"] = example.label
    with gzip.open(corpora / "goemotions_28/train.tsv.gz", "rt", encoding="utf-8") as lines:
        for text, emotions, _ in csv.reader(lines, delimiter="\t"):
            if emotions.isdigit():
                classes[text]["emotion"] = emotions
    return {
        re.sub(r"\[NAME]", lambda _: grammar.text("someone"), text): labels
        for text, labels in classes.items()
    }


def annotated(corpora, *files):
    """Return the sentences of a corpus with its own entities or slots."""
    examples = read("ner", [corpora / file for file in files]).examples
    overlapping = [example for example in examples if held_out(corpora).has(example.text)]
    # One shared sentence shows that the rest of its article may be in a test set too.
    documents = {example.document for example in overlapping} - {None}
    texts = {example.text for example in overlapping}
    return from_examples(
        [e for e in examples if e.document not in documents and e.text not in texts]
    )


def usual_spellings(spelling_counts):
    """Map each lower-cased word to its commonest spelling."""
    return {word.lower(): word for word, _ in reversed(spelling_counts.most_common())}


def truecased(sentence, usual):
    """Restore the capitals of a sentence from MultiCoNER, which is all in lower case."""
    words = [usual.get(word, word) for word in sentence.words]
    for first, end, label in sentence.mentions:
        for place in range(first, end):
            is_small = place > first and words[place] in SMALL_WORDS
            if label not in COMMON_TYPES and not is_small and words[place].islower():
                words[place] = words[place].capitalize()
    words[0] = words[0][0].upper() + words[0][1:]
    return Sentence(words, sentence.mentions)


def coarse_sentence(sentence):
    """Turn en-ner's tags back into mentions."""
    mentions = []
    first = 0
    for place, tag in enumerate(sentence.labels["en-ner"]):
        if tag[0] in "BS":
            first = place
        if tag[0] in "ES":
            mentions.append(Mention(first, place + 1, tag[2:]))
    return Sentence(sentence.words, mentions)


def template_grammar(sentences):
    """Return en-ner's templates, with names from these labelled sentences."""
    recipe = Path(__file__).parent.with_name("en_ner")
    lists = lists_for(recipe, list(map(coarse_sentence, sentences)))
    # One of en-ner's templates needs a few pairs of common nouns that could pass for names.
    lists["compound"] = ["cotton mills", "rose gardens", "stone walls", "market stalls"]
    return Grammar(lists, random.Random(0))


def from_templates(grammar):
    for name, count in TEMPLATE_COUNTS.items():
        for _ in range(count):
            yield tokenised(grammar.pieces(name))


def laid_out(sentences):
    """Yield copies of taught sentences as headlines, and inside the marks of mail and HTML."""
    rng = random.Random(0)
    for words, labels in sentences:
        if len(words) <= 20:
            headline = [w if w in SMALL_WORDS else w[0].upper() + w[1:] for w in words]
            yield LabelledSentence(headline, labels)
        else:
            before, after = map(words_of, rng.choice(WRAPPERS))
            tags = {
                n: ["O"] * len(before) + labels[n] + ["O"] * len(after)
                for n in english_pool.EARLIER_TAGGERS
            }
            yield LabelledSentence([*before, *words, *after], tags)
