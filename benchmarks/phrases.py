"""Rules as a teacher: a student of a type's 100 commonest phrases, against the phrases alone.

    python benchmarks/phrases.py CORPORA_FOLDER [--seeds N] [--dev] [TYPE]...

The list is made from the labels of a corpus's training text, which the student then reads without
them. Both are scored on other text, by the F1 of that type's exact spans.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import mean

import pandas as pd

import ner_app
from ner_app.api.loading import read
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
    folder = corpora / "conll2003"
    return [read("ner", folder / f"{part}.txt").examples for part in ("train", "dev", "test")]


def few_nerd(corpora):
    """Its files `dev` and `test` are random parts of one set, and share a few sentences."""
    text = read("ner", corpora / "fewnerd_part/dev.txt.gz").examples
    others = read("ner", corpora / "fewnerd_part/test.txt.gz").examples
    seen = {example.text for example in text}
    test = [example for example in others[FEW_NERD_DEV_SIZE:] if example.text not in seen]
    return text, others[:FEW_NERD_DEV_SIZE], test


def dialogues(corpora):
    """Schema-Guided Dialogue has one file here, whose utterances are dealt out in turn."""
    examples = read("ner", corpora / "sgd/train.jsonl.gz").examples
    return examples[0::4], examples[1::4], examples[2::4]


CORPUS_OF_TYPE = {
    "ORG": conll,
    "other_disease": few_nerd,
    "other_biologything": few_nerd,
    "restaurant_name": dialogues,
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


def described(runs):
    figures = [mean(getattr(run, name) for run in runs) for name in ("precision", "recall", "f1")]
    return "P {:.1f}, R {:.1f}, F1 {:.1f}".format(*(100 * figure for figure in figures))


def measure(label, text, held_out, seeds):
    phrases = commonest_phrases(label, text)
    gold = [example.spans for example in held_out]
    print(f"{label}: {len(text):,} texts to learn from, {sum(map(len, gold)):,} entities to find")
    print("  Phrases:", described([score_entities(gold, matches(phrases, held_out))]), flush=True)

    runs = []
    for seed in range(seeds):
        started = time.process_time()
        student = ner_app.distill("ner", [e.text for e in text], teacher=phrases, seed=seed)
        seconds = time.process_time() - started
        documents = student.pipe(example.as_given for example in held_out)
        runs.append(score_entities(gold, [list(map(span_of, d.entities)) for d in documents]))
        print(f"  Seed {seed}: {described(runs[-1:])}, in {seconds:.0f} CPU seconds", flush=True)
    print(f"  Student, mean of {seeds}:", described(runs), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("types", nargs="*", default=list(CORPUS_OF_TYPE))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dev", action="store_true", help="Score on dev, to choose settings.")
    arguments = parser.parse_intermixed_args()
    for label in arguments.types:
        text, dev, test = CORPUS_OF_TYPE[label](arguments.corpora)
        held_out = dev if arguments.dev else test
        measure(label, only(label, text), only(label, held_out), arguments.seeds)


if __name__ == "__main__":
    main()
