"""Rules as a teacher: a student of a type's 100 commonest phrases, against the phrases alone.

    python benchmarks/phrases.py CORPORA_FOLDER [SEEDS]

The list is made from the labels of a corpus's training text, which the student then reads without
them. Both are scored on other text, by the F1 of that type's exact spans.
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import results

import ner_app
from ner_app import read
from ner_app.rules.matchers import phrase_key
from ner_app.rules.rule_set import read_rules
from ner_app.tasks.ner.results import span_of
from ner_app.tasks.ner.scores import score_entities
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer

PHRASES = 100
# Few-NERD's second file has this many sentences for dev, and the rest are for the test.
FEW_NERD_DEV_SIZE = 6500


def conll(corpora):
    return [read("ner", corpora / f"conll2003/{part}.txt").examples for part in ("train", "test")]


def few_nerd(corpora):
    """Its files `dev` and `test` are random parts of one set, and share a few sentences."""
    text = read("ner", corpora / "fewnerd_part/dev.txt.gz").examples
    others = read("ner", corpora / "fewnerd_part/test.txt.gz").examples
    seen = {example.text for example in text}
    test = [example for example in others[FEW_NERD_DEV_SIZE:] if example.text not in seen]
    return text, test


def dialogues(corpora):
    """Schema-Guided Dialogue has one file here, whose utterances are dealt out in turn.

    The second of every four is left for dev.
    """
    examples = read("ner", corpora / "sgd/train.jsonl.gz").examples
    return examples[0::4], examples[2::4]


# Each row has the type, and the function that gives the text to learn from and the test set.
TYPES = {
    "Organisations in CoNLL-2003": ("ORG", conll),
    "Diseases in Few-NERD": ("other_disease", few_nerd),
    "Restaurants in Schema-Guided Dialogue": ("restaurant_name", dialogues),
}


def only(label, examples):
    return [replace(e, spans=[span for span in e.spans if span.label == label]) for e in examples]


def commonest_phrases(label, examples):
    counts = Counter()
    for example in examples:
        counts.update(phrase_key(example.text[start:end]) for start, end, _ in example.spans)
    patterns = [phrase for phrase, _ in counts.most_common(PHRASES)]
    return pd.DataFrame({"pattern": patterns, "label": label, "kind": "phrase"})


def matches(phrases, examples):
    texts = [example.text for example in examples]
    found = read_rules(phrases).find(texts, Tokenizer.build().split(texts))
    return [[Span(match.start, match.end, match.label) for match in row] for row in found]


def student_spans(phrases, text, test, seed):
    unlabelled = [example.text for example in text]
    student = ner_app.distill("ner", unlabelled, teacher=phrases, seed=seed)
    documents = student.pipe(example.as_given for example in test)
    return [[span_of(entity) for entity in document.entities] for document in documents]


def figures(runs):
    """Return three cells, which hold each run's precision, recall and F1."""
    return [[100 * getattr(run, name) for run in runs] for name in ("precision", "recall", "f1")]


def main(corpora, seeds="3"):
    rows = []
    for title, (label, read_splits) in TYPES.items():
        text, test = (only(label, examples) for examples in read_splits(Path(corpora)))
        phrases = commonest_phrases(label, text)
        gold = [example.spans for example in test]

        alone = score_entities(gold, matches(phrases, test))
        rows.append([title, "The list", 100 * alone.precision, 100 * alone.recall, 100 * alone.f1])
        students = [
            score_entities(gold, student_spans(phrases, text, test, seed))
            for seed in range(int(seeds))
        ]
        rows.append([title, "Its student", *figures(students)])
    columns = ["Type", "Found by", "Precision", "Recall", "F1"]
    results.record("phrases", columns, rows, models=["en-encoder"])


if __name__ == "__main__":
    main(*sys.argv[1:])
